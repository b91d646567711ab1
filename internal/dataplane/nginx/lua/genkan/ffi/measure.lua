-- Reads the sizes and times of a request that has ended, making no strings.
--
-- NGINX's variables would print each number, only for it to be parsed again, which costs
-- more than all the rest of counting. So most are read from the first fields of NGINX's
-- structures. NGINX does not promise their layout, so each worker checks them against the
-- variables before it trusts them.
local ffi = require("ffi")
require("genkan.ffi.vars") -- declares ngx_http_get_variable

ffi.cdef("intptr_t ngx_atoi(const char *text, size_t len);")

local C = ffi.C
local cast, floor, tonumber = ffi.cast, math.floor, tonumber
local var = ngx.var

local Request = require("genkan.ffi.structs").Request
local length = { text = "request_length" } -- the table keeps the name's bytes alive
length.name, length.key = ffi.new("genkan_str_t", #length.text, length.text), C.ngx_hash_key(length.text, #length.text)

local _M = {}

--- Returns the milliseconds since the request began.
---@param r ffi.cdata*
---@return number
function _M.elapsed(r)
  return (floor((C.ngx_http_lua_ffi_now() - C.ngx_http_lua_ffi_req_start_time(r)) * 1000 + 0.5))
end

--- Returns the bytes of the request.
---@param r ffi.cdata*
---@return number
function _M.received(r)
  local value = C.ngx_http_get_variable(r, length.name, length.key)
  return (tonumber(C.ngx_atoi(value.data, value.len)))
end

local function from_fields(r)
  local request = cast(Request, r)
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

local function from_variables()
  return tonumber(var.bytes_sent),
    milliseconds("upstream_connect_time"), milliseconds("upstream_header_time"), milliseconds("upstream_response_time")
end

local function check(r)
  local sent, connect, header, response = from_variables()
  if header >= 0 then
    local agree = table.concat({ from_fields(r) }, " ") == table.concat({ sent, connect, header, response }, " ")
    _M.answer = agree and from_fields or from_variables
    if not agree then
      ngx.log(ngx.WARN, "this NGINX keeps its requests in an unknown layout, so counting them costs more")
    end
  end
  return sent, connect, header, response
end

--- Returns the bytes of the answer, and the milliseconds that the backend took to connect, to send
--- its header and to finish. A time is -1 unless there was exactly one attempt, and it got that far.
---@type fun(r: ffi.cdata*): number, number, number, number
_M.answer = check

return _M
