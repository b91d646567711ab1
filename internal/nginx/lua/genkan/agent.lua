-- Asks the controller for what a worker cannot do, or must not wait for: see package agent.
local boot = require("genkan.boot")
local cjson = require("cjson.safe")
local http = require("genkan.http")

local POOL = { name = "agent", size = 64, requests = math.huge, idle_ms = 60000 }

local _M = {}

--- Sends a question as JSON and returns the answer. It yields.
---@param path string
---@param question table
---@return table?, string? err
function _M.ask(path, question)
  local body = cjson.encode(question)
  local reply, err = http.call({
    hosts = { "unix:" .. boot.agent },
    text = { "POST ", path, " HTTP/1.1\r\nHost: agent\r\nContent-Length: ", tostring(#body), "\r\n\r\n", body },
    max_body = 1024 * 1024, connect_ms = 1000, wait_ms = 30000, pool = POOL,
  })
  if not reply or not reply.body then
    return nil, "the controller does not answer: " .. (err or "its answer was cut")
  elseif reply.status ~= 200 then
    return nil, reply.body:match("^[^\n]*")
  end
  return cjson.decode(reply.body)
end

return _M
