-- NGINX's variables, where ngx.var cannot do a thing or costs too much for every request.
-- This uses only NGINX's public module interface, which is the same in every version.
local base = require("resty.core.base")
local ffi = require("ffi")

ffi.cdef([[
  typedef struct { size_t len; const char *data; } genkan_str_t;
  typedef union {
    struct {
      unsigned len:28; unsigned valid:1; unsigned no_cacheable:1; unsigned not_found:1; unsigned escape:1;
      const char *data;
    };
    int32_t bits;
  } genkan_variable_t;
  genkan_variable_t *ngx_http_get_variable(void *r, genkan_str_t *name, uintptr_t key);
  genkan_variable_t *ngx_http_get_indexed_variable(void *r, uintptr_t index);
  genkan_variable_t *ngx_http_get_flushed_variable(void *r, uintptr_t index);
  uintptr_t ngx_hash_key(const char *data, size_t len);
]])

local C = ffi.C
local ffi_string = ffi.string
local get_flushed, get_indexed = C.ngx_http_get_flushed_variable, C.ngx_http_get_indexed_variable
local get_request = base.get_request
local tonumber = tonumber
local var = ngx.var

local function bit_of(flag)
  local value = ffi.new("genkan_variable_t")
  value[flag] = 1
  return value.bits
end

local VALID = bit_of("valid")

local _M = { VALID = VALID, NOT_FOUND = bit_of("not_found") }

local handles = setmetatable({}, {
  __index = function(self, name) -- the key keeps the name's bytes alive
    self[name] = { name = ffi.new("genkan_str_t", #name, name), key = C.ngx_hash_key(name, #name) }
    return self[name]
  end,
})

local function by_name(name)
  return C.ngx_http_get_variable(get_request(), handles[name].name, handles[name].key)
end

-- A request keeps the variables that nginx.conf mentions in an array. Their places are learnt at first use.
local index = setmetatable({}, {
  __index = function(self, name)
    local first = get_indexed(get_request(), 0)
    assert(first ~= nil and by_name(name) == by_name(name), "the template must mention $" .. name .. " as the built-in one does")
    self[name] = tonumber(by_name(name) - first)
    return self[name]
  end,
})

-- The parentheses avoid a tail call into C, for which the JIT would in time refuse every caller.
local function current(name)
  return (get_flushed(get_request(), index[name]))
end

-- Returns a variable's place without working out its value.
local function place(name)
  return get_indexed(get_request(), 0) + index[name]
end

--- Returns the index of a variable that nginx.conf mentions.
---@param name string
---@return integer
function _M.index(name)
  return index[name]
end

--- Returns a variable that always has a value.
---@param name string
---@return string
function _M.get(name)
  local value = current(name)
  return (ffi_string(value.data, value.len))
end

--- Sets a variable with no copy. The caller keeps the bytes alive until the request ends.
---@param name string
---@param bytes string|ffi.cdata*
---@param length integer
function _M.set_nocopy(name, bytes, length)
  local value = place(name)
  value.bits, value.data = VALID + length, bytes
end

--- Returns the length of the request's body: 0 if it has none, and nil if it is
--- chunked, or HTTP/2 with no length. NGINX tells the two apart only by whether
--- the missing $content_length may be cached.
---@return number?
function _M.body_length()
  local value = current("content_length")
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
  by_name(name)[0] = by_name("genkan_scratch")[0]
end

return _M
