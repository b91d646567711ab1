-- Sends copies of requests to mirrors. Each goes from a timer, so that no client's connection waits for it.
local callee = require("genkan.net.callee")
local http = require("genkan.net.http")
local http2 = require("genkan.net.http2")
local waits = require("genkan.quotas.waits")

local var = ngx.var

local CONNECT_MS, WAIT_MS, PIECE = 5000, 10000, 16 * 1024

---@class Copy
---@field mirrors table[] each a model.Copy
---@field namespace string
---@field method string
---@field host string
---@field target string
---@field fields { [1]: string, [2]: string }[] the headers

--- A request's body, which is in memory or in a file.
---@class Body
---@field length integer
---@field read fun(from: integer, most: integer): string? counts from 0
---@field close fun()

local _M = {}

-- NGINX removes the file when the request ends, but an open one can still be read.
local function open_body()
  local name = var.request_body_file
  if not name or name == "" then
    local text = var.request_body or ""
    return { length = #text, close = function() end, read = function(from, most) return text:sub(from + 1, from + most) end }
  end
  local file = io.open(name, "rb")
  return file and {
    length = file:seek("end"), close = function() file:close() end,
    read = function(from, most) return file:seek("set", from) and file:read(most) end,
  }
end

local function over_http1(endpoint, copy, body)
  local lines = { copy.method .. " " .. copy.target .. " HTTP/1.1", "Host: " .. copy.host }
  for _, field in ipairs(copy.fields) do
    lines[#lines + 1] = field[1] .. ": " .. field[2]
  end
  lines[#lines + 1] = (body.length > 0 or copy.method ~= "GET" and copy.method ~= "HEAD") and "Content-Length: " .. body.length or nil
  return http.call({
    hosts = { endpoint.host }, port = endpoint.port, text = table.concat(lines, "\r\n") .. "\r\n\r\n", body = body,
    head_only = copy.method == "HEAD", max_body = 4 * PIECE, connect_ms = CONNECT_MS, wait_ms = WAIT_MS,
    pool = { name = "mirror " .. (endpoint.port or ""), size = 32, requests = 1000, idle_ms = 30000 },
  })
end

local function call(mirror, copy, body)
  local endpoint, err = callee.locate(mirror)
  if not endpoint then
    return nil, err
  elseif mirror.http2 then
    return http2.send(endpoint, copy, body, CONNECT_MS, WAIT_MS)
  end
  return over_http1(endpoint, copy, body)
end

local function deliver(_, mirror, copy, body, place)
  local ok, answered, err = pcall(call, mirror, copy, body)
  body.close()
  waits.end_copy(place)
  if not (ok and answered) and ngx.now() > (mirror.quiet_until or 0) then
    mirror.quiet_until = ngx.now() + 10
    ngx.log(ngx.ERR, "the mirror ", mirror.backend, " failed: ", ok and err or answered)
  end
end

--- Starts sending the current request to its mirrors. Its body must have been read.
---@param copy Copy
function _M.send(copy)
  for _, mirror in ipairs(copy.mirrors) do
    local place = waits.begin_copy(copy.namespace)
    local body = place and open_body()
    if place and not (body and ngx.timer.at(0, deliver, mirror, copy, body, place)) then
      waits.end_copy(place)
    end
  end
end

return _M
