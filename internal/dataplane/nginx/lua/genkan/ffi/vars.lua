-- NGINX's variables, where ngx.var cannot do a thing or costs too much for every request.
--
-- Probes: override, which Genkan cannot do without; variables and body_length, for which ngx.var stands in.
local base = require("resty.core.base")
local boot = require("genkan.boot")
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
local band, cast, ffi_string, get_request, tonumber = bit.band, ffi.cast, ffi.string, base.get_request, tonumber
local var = ngx.var

local Bytes = ffi.typeof("const char *")

local function bit_of(flag)
  local value = ffi.new("genkan_variable_t")
  value[flag] = 1
  return value.bits
end

local VALID = bit_of("valid")
local KNOWN, LENGTH = VALID + bit_of("not_found"), VALID - 1

local handles = setmetatable({}, {
  __index = function(self, name) -- the key keeps the name's bytes alive
    self[name] = { name = ffi.new("genkan_str_t", #name, name), key = C.ngx_hash_key(name, #name) }
    return self[name]
  end,
})

local function by_name(name)
  return C.ngx_http_get_variable(get_request(), handles[name].name, handles[name].key)
end

-- A request keeps the variables that nginx.conf mentions in an array. The parentheses
-- avoid a tail call into C, for which the JIT would in time refuse every caller.
local function slots()
  return (C.ngx_http_get_indexed_variable(get_request(), 0))
end

local function has_place(name)
  return slots() ~= nil and by_name(name) == by_name(name) -- else each value is in new memory
end

-- Their places in it are learnt at first use.
local index = setmetatable({}, {
  __index = function(self, name)
    assert(has_place(name), "the template must mention $" .. name .. " as the built-in one does")
    self[name] = tonumber(by_name(name) - slots())
    return self[name]
  end,
})

local function evaluated(name)
  return (C.ngx_http_get_flushed_variable(get_request(), index[name]))
end

local _M = {}

--- Returns a variable that always has a value, and that nginx.conf mentions.
---@param name string
---@return string
function _M.get(name)
  local value = evaluated(name)
  return (ffi_string(value.data, value.len))
end

--- Is get without making a string. The bytes last until the request ends.
---@param name string
---@return ffi.cdata* bytes, integer length
function _M.bytes(name)
  local value = evaluated(name)
  return value.data, band(value.bits, LENGTH)
end

--- Reports whether a variable has a value that is not empty. Its name must be in lower case.
---@param name string
---@return boolean
function _M.is_set(name)
  local bits = by_name(name).bits
  return band(bits, KNOWN) == VALID and band(bits, LENGTH) > 0
end

--- Returns a variable as NGINX has it, or nil. Its name must be in lower case.
---@param name string
---@return string?
function _M.find(name)
  local value = by_name(name)
  return value.not_found == 0 and ffi_string(value.data, value.len) or nil
end

--- Has NGINX work a variable out, and so keep its value if nginx.conf mentions it.
---@param name string
---@return ffi.cdata* bytes
function _M.pin(name)
  return by_name(name).data
end

--- Sets a variable that NGINX holds read-only, such as $remote_addr. It has an
--- effect only if nginx.conf mentions the variable.
---@param name string
---@param value string
function _M.override(name, value)
  var.genkan_scratch = value -- copies it into the request's pool
  by_name(name)[0] = by_name("genkan_scratch")[0]
end

--- Sets a variable to a part of a text, with no copy. The caller keeps the text alive until the request ends.
---@param name string
---@param text string
---@param from integer
---@param length integer
function _M.set_nocopy(name, text, from, length)
  local slot = slots() + index[name]
  slot.bits, slot.data = VALID + length, cast(Bytes, text) + (from - 1)
end

-- An operand is a text or a variable's place.
local function read(all, operand)
  if type(operand) == "string" then
    return #operand, operand
  end
  local slot = all + operand
  if band(slot.bits, KNOWN) == 0 then
    C.ngx_http_get_flushed_variable(get_request(), operand)
  end
  return band(slot.bits, KNOWN) == VALID and band(slot.bits, LENGTH) or 0, slot.data
end

local function fill(all, at, value, test, otherwise)
  local slot = all + at
  if band(slot.bits, KNOWN) ~= 0 then -- a filter has set it, or something has read it
    return
  end
  local length, bytes = read(all, test or value)
  if test and length == 0 then
    length, bytes = read(all, otherwise)
  elseif test and value ~= test then
    length, bytes = read(all, value)
  end
  slot.bits, slot.data = VALID + length, bytes
end

local function operand_source(text)
  local name = text:match("^%$(.*)")
  return name and index[name] or ("%q"):format(text)
end

-- With a call for each preset, and constants as its arguments, the JIT leaves a few instructions
-- of each. A loop would cost as much as the maps do. The texts are the built-in template's own.
local function compile(presets)
  local lines = { "local fill = ... return function(all)" }
  for i, preset in ipairs(presets) do
    lines[i + 1] = ("fill(all, %d, %s, %s, %s)"):format(
      index[preset.name], operand_source(preset.value), preset.test and operand_source(preset.test), operand_source(preset.otherwise or ""))
  end
  return assert(loadstring(table.concat(lines, "\n") .. " end", "=presets"))(fill)
end

--- Returns a function that gives each of these maps its value, unless something has set or read it.
---@param presets { name: string, value: string, test: string?, otherwise: string? }[] see presets.go
---@return fun()
function _M.presets(presets)
  local fill_all
  return function()
    fill_all = fill_all or compile(presets) -- only a request can tell the variables' places
    fill_all(slots())
  end
end

--- Returns the length of the request's body: 0 if it has none, and nil if it is
--- chunked, or HTTP/2 with no length. NGINX tells the two apart only by whether
--- the missing $content_length may be cached.
---@return number?
function _M.body_length()
  local value = evaluated("content_length")
  if value.not_found == 0 then
    return (tonumber(ffi_string(value.data, value.len)))
  end
  return value.no_cacheable == 0 and 0 or nil
end

if boot.failedProbes.variables then
  function _M.get(name)
    return var[name]
  end

  function _M.bytes(name)
    local text = assert(var[name])
    return text, #text
  end

  function _M.is_set(name)
    return (var[name] or "") ~= ""
  end

  function _M.set_nocopy(name, text, from, length)
    var[name] = text:sub(from, from + length - 1)
  end

  function _M.presets()
    return function() end -- NGINX works the maps out itself
  end
end

if boot.failedProbes.body_length then
  function _M.body_length() -- any HTTP/2 request may have a body, so it is read and measured
    return tonumber(var.content_length) or not var.http_transfer_encoding and (ngx.req.http_version() or 2) < 2 and 0 or nil
  end
end

return _M
