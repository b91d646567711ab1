-- Asks the controller for what a worker cannot do, or must not wait for: see package agent.
local boot = require("genkan.boot")
local cjson = require("cjson.safe")
local http = require("genkan.net.http")

local POOL = { name = "agent", size = 64, requests = math.huge, idle_ms = 60000 }

local _M = { SILENT = "the controller does not answer" }

--- Sends a question as JSON and returns the answer. It yields.
---@param path string
---@param question table
---@param wait_ms integer?
---@return table?, string? err
function _M.ask(path, question, wait_ms)
  local body = cjson.encode(question)
  local reply = http.call({
    hosts = { "unix:" .. boot.agent },
    text = { "POST ", path, " HTTP/1.1\r\nHost: agent\r\nContent-Length: ", tostring(#body), "\r\n\r\n", body },
    max_body = 1024 * 1024, connect_ms = 1000, wait_ms = wait_ms or 30000, pool = POOL,
  })
  if not reply or not reply.body then
    return nil, _M.SILENT
  elseif reply.status ~= 200 then
    return nil, reply.body:match("^[^\n]*")
  end
  return cjson.decode(reply.body)
end

return _M
