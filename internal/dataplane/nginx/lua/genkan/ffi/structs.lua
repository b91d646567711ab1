-- Reads the first fields of NGINX's request and connection. NGINX does not promise their layout.
--
-- Probes: client_socket and request_times. Each function says what it does without its probe.
local base = require("resty.core.base")
local boot = require("genkan.boot")
local ffi = require("ffi")
local libc = require("genkan.ffi.libc")
local quic = require("genkan.ffi.quic")

ffi.cdef([[
  typedef struct { void *data, *read, *write; int fd; void *io[4]; intptr_t listening; int64_t sent; } genkan_connection_t;
  typedef struct { uintptr_t status; intptr_t response_time, connect_time, header_time; } genkan_attempt_t;
  typedef struct { genkan_attempt_t *first; uintptr_t count; } genkan_attempts_t;
  typedef struct {
    uint32_t signature; genkan_connection_t *connection; void *between[8]; genkan_attempts_t *attempts;
  } genkan_request_t;
]])

local cast, floor, get_request, tonumber = ffi.cast, math.floor, base.get_request, tonumber
local var = ngx.var

local Request = ffi.typeof("genkan_request_t *")

local _M = {}

-- The descriptor of such a request is the listening socket's.
local function over_quic()
  return boot.http3 and not boot.http3.obstacle and quic.is_current()
end

--- Reports whether the client has closed its connection. lua_check_client_abort notices that for an HTTP/2 stream,
--- but not behind unread bytes, such as a body or the last record of TLS. Without the probe, it is always false.
---@return boolean
function _M.client_has_left()
  if over_quic() then
    return quic.client_has_left()
  end
  return not boot.failedProbes.client_socket and libc.peer_has_closed(cast(Request, get_request()).connection.fd)
end

--- Ends the client's connection, where the status 444 would end only the request's stream. Without the probe, it does nothing for HTTP/2.
function _M.disconnect_client()
  if over_quic() then
    quic.disconnect_client()
  elseif not boot.failedProbes.client_socket and ngx.req.http_version() == 2 then
    libc.shut_down(cast(Request, get_request()).connection.fd)
  end
end

--- Returns a number that stands for the socket which accepted the connection. Without both probes, it is nil.
---@return number?
function _M.listening_socket()
  if not boot.failedProbes.client_socket and not boot.failedProbes.request_times then -- they check the fields around it
    return (tonumber(cast(Request, get_request()).connection.listening))
  end
end

local function from_fields()
  local request = cast(Request, get_request())
  local sent, attempts = tonumber(request.connection.sent), request.attempts
  if attempts == nil or attempts.count ~= 1 then
    return sent, -1, -1, -1
  end
  local attempt = attempts.first
  return sent, tonumber(attempt.connect_time), tonumber(attempt.header_time), (tonumber(attempt.response_time))
end

local function milliseconds(name)
  local seconds = tonumber(var[name] or "")
  return seconds and floor(seconds * 1000 + 0.5) or -1
end

--- Returns the bytes of the answer, and the milliseconds that the backend took to connect, to send
--- its header and to finish. A time is -1 unless there was exactly one attempt, and it got that far.
---@return number sent, number connect, number header, number response
function _M.response_by_variables()
  return tonumber(var.bytes_sent),
    milliseconds("upstream_connect_time"), milliseconds("upstream_header_time"), milliseconds("upstream_response_time")
end

--- Returns the same without having NGINX print each number for Lua to parse, unless the probe has failed.
---@type fun(): number, number, number, number
_M.response = boot.failedProbes.request_times and _M.response_by_variables or from_fields

return _M
