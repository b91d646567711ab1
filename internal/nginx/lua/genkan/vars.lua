-- The few things about NGINX's variables that ngx.var cannot do. They use only
-- NGINX's public module interface, which is the same in every version.
local base = require("resty.core.base")
local ffi = require("ffi")

ffi.cdef([[
  typedef struct { size_t len; const char *data; } genkan_str_t;
  typedef struct {
    unsigned len:28; unsigned valid:1; unsigned no_cacheable:1; unsigned not_found:1; unsigned escape:1;
    const char *data;
  } genkan_variable_t;
  genkan_variable_t *ngx_http_get_variable(void *r, genkan_str_t *name, uintptr_t key);
  uintptr_t ngx_hash_key(const char *data, size_t len);
]])

local C = ffi.C
local ffi_string = ffi.string
local get_request = base.get_request
local tonumber = tonumber
local var = ngx.var

local _M = {}

local handles = setmetatable({}, {
  __index = function(self, name) -- the key keeps the name's bytes alive
    self[name] = { name = ffi.new("genkan_str_t", #name, name), key = C.ngx_hash_key(name, #name) }
    return self[name]
  end,
})

local function slot(handle)
  return C.ngx_http_get_variable(get_request(), handle.name, handle.key)
end

local content_length = handles.content_length

--- Returns the length of the request's body: 0 if it has none, and nil if it is
--- chunked, or HTTP/2 with no length. NGINX tells the two apart only by whether
--- the missing $content_length may be cached.
---@return number?
function _M.body_length()
  local value = slot(content_length)
  if value.not_found == 0 then
    return tonumber(ffi_string(value.data, value.len))
  end
  return value.no_cacheable == 0 and 0 or nil
end

--- Sets a variable that NGINX holds read-only, such as $remote_addr. It has an
--- effect only if nginx.conf mentions the variable.
---@param name string
---@param value string
function _M.override(name, value)
  var.genkan_scratch = value -- copies it into the request's pool
  slot(handles[name])[0] = slot(handles.genkan_scratch)[0]
end

return _M
