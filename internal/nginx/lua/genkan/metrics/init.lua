-- Counts each request in its worker. This runs for every request, so it makes no
-- strings and has no loop: the numbers go from NGINX's variables straight into cells.
local base = require("resty.core.base")
local boot = require("genkan.boot")
local ffi = require("ffi")
local histogram = require("genkan.metrics.histogram")
local series = require("genkan.metrics.series")
require("genkan.vars") -- declares ngx_http_get_variable

ffi.cdef([[
  intptr_t ngx_atoi(const char *text, size_t len);
  intptr_t ngx_atofp(const char *text, size_t len, size_t point);
]])

local C = ffi.C
local floor = math.floor
local get_request = base.get_request
local observe = histogram.observe
local tonumber = tonumber

local _M = {}

local function variable(name) -- text keeps the name's bytes alive
  return { text = name, name = ffi.new("genkan_str_t", #name, name), key = C.ngx_hash_key(name, #name) }
end

local REQUEST_LENGTH, BYTES_SENT = variable("request_length"), variable("bytes_sent")
local CONNECT_TIME, HEADER_TIME, RESPONSE_TIME =
  variable("upstream_connect_time"), variable("upstream_header_time"), variable("upstream_response_time")

local function bytes(r, handle)
  local value = C.ngx_http_get_variable(r, handle.name, handle.key)
  return tonumber(C.ngx_atoi(value.data, value.len))
end

-- Returns -1 unless there was exactly one attempt at a backend, and it got this far.
local function milliseconds(r, handle)
  local value = C.ngx_http_get_variable(r, handle.name, handle.key)
  return value.not_found == 1 and -1 or tonumber(C.ngx_atofp(value.data, value.len, 3))
end

local function make(name)
  return boot.counting and histogram.new(boot.counting.histograms[name], boot.counting.nativeScale)
end

local request_time, connect_time, header_time, response_time = make("request_duration_seconds"),
  make("connect_duration_seconds"), make("header_duration_seconds"), make("response_duration_seconds")
local request_size, response_size, bytes_sent = make("request_size"), make("response_size"), make("bytes_sent")

--- Starts the worker's reporting.
function _M.init_worker()
  series.init_worker()
end

--- Counts the current request.
---@param state State
function _M.count(state)
  local r = get_request()
  local own = series.find(state, C.ngx_http_lua_ffi_req_get_method(r), C.ngx_http_lua_ffi_get_resp_status(r))
  if not own then
    return
  end
  own.cells[0] = own.cells[0] + 1
  if request_time then
    observe(request_time, own, floor((C.ngx_http_lua_ffi_now() - C.ngx_http_lua_ffi_req_start_time(r)) * 1000 + 0.5))
  end
  if request_size then
    observe(request_size, own, bytes(r, REQUEST_LENGTH))
  end
  local sent = bytes(r, BYTES_SENT)
  if response_size then
    observe(response_size, own, sent)
  end
  if bytes_sent then
    observe(bytes_sent, own, sent)
  end
  if connect_time then
    observe(connect_time, own, milliseconds(r, CONNECT_TIME))
  end
  if header_time then
    observe(header_time, own, milliseconds(r, HEADER_TIME))
  end
  if response_time then
    observe(response_time, own, milliseconds(r, RESPONSE_TIME))
  end
end

return _M
