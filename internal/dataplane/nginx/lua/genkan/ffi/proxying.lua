-- Reaches the parts of a proxied request for which Lua has no API.
--
-- Probes: backend_socket and request_target. Each function says what it does without its probe.
local base = require("resty.core.base")
local boot = require("genkan.boot")
local ffi = require("ffi")
require("genkan.ffi.vars") -- for its declarations

ffi.cdef([[
  typedef struct { void *data, *read, *write; int fd; } genkan_socket_t;
  typedef struct { void *handlers[2]; genkan_socket_t *socket; } genkan_upstream_t;
  typedef struct { uint32_t signature; void *before[8]; genkan_upstream_t *upstream; } genkan_proxied_t;
  int genkan_connect(int fd, const void *address, unsigned length) asm("connect");
  int genkan_shutdown(int fd, int how) asm("shutdown");
]])

local C, cast, get_request = ffi.C, ffi.cast, base.get_request

local SHUT_RDWR = 2
local NO_ADDRESS = ffi.new("char[16]")
-- NGINX's request is longer than this many words, and has its target among them.
local WORDS = 140

local _M = {}

--- Returns the current request for reset_backend. It is valid only until the request ends.
---@return ffi.cdata*
function _M.request()
  return (cast("genkan_proxied_t *", get_request()))
end

--- Breaks a request's connection to its backend, from outside the request. Without the probe, it does nothing.
---@param request ffi.cdata*
---@return boolean? done
function _M.reset_backend(request)
  if boot.failedProbes.backend_socket or request.upstream == nil or request.upstream.socket == nil then
    return nil
  end
  -- Connecting to no address resets TCP. NGINX could take a mere shutdown for the end of a response with no length.
  local fd = request.upstream.socket.fd
  return C.genkan_connect(fd, NO_ADDRESS, 16) == 0 or C.genkan_shutdown(fd, SHUT_RDWR) == 0
end

local function variable(name)
  return (C.ngx_http_get_variable(get_request(), ffi.new("genkan_str_t", #name, name), C.ngx_hash_key(name, #name)))
end

local target_at

-- The target comes just before the method, and a variable points at the bytes of each.
local function find_target(words)
  local target, method = variable("request_uri"), variable("request_method")
  for i = 0, WORDS - 4 do
    local pair = cast("genkan_str_t *", words + i)
    if pair[0].data == target.data and pair[0].len == target.len and pair[1].data == method.data then
      return i
    end
  end
end

--- Replaces the path and query as the client wrote them, which grpc_pass sends if nothing has rewritten them.
--- It may change $request_uri. Without the probe, it does nothing.
---@param target string
---@return boolean? done
function _M.set_target(target)
  local words = cast("void **", get_request())
  target_at = target_at or not boot.failedProbes.request_target and find_target(words)
  if not target_at then
    return nil
  end
  ngx.var.genkan_scratch = target -- copies it into the request's pool
  local field, copy = cast("genkan_str_t *", words + target_at), variable("genkan_scratch")
  field.len, field.data = copy.len, copy.data
  return true
end

return _M
