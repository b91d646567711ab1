-- Works out the simple maps of nginx.conf that every proxied request reads. NGINX would
-- hash, allocate and copy for each, which together costs more than all of the routing.
local boot = require("genkan.boot")
local ffi = require("ffi")
local unroll = require("genkan.unroll")
local vars = require("genkan.vars")

ffi.cdef("int memcmp(const void *a, const void *b, size_t length);")

local C = ffi.C
local get_request = require("resty.core.base").get_request
local band = bit.band

local KNOWN, VALID = vars.VALID + vars.NOT_FOUND, vars.VALID
local EMPTY = ffi.new("genkan_variable_t[1]")
EMPTY[0].data = ""

-- An operand is a variable's index, or a value.
local function operand(text)
  if text:sub(1, 1) == "$" then
    return vars.index(text:sub(2))
  end
  local value = ffi.new("genkan_variable_t[1]")
  value[0].len, value[0].data = #text, text -- boot keeps the text alive
  return value
end

local function read(r, from)
  if type(from) ~= "number" then
    return from[0].len, from[0].data
  end
  local value = C.ngx_http_get_flushed_variable(r, from)
  if value == nil or value.not_found == 1 then
    return 0, EMPTY[0].data
  end
  return value.len, value.data
end

local function settle(map, r, places)
  local place = places[map.index]
  if band(place.bits, KNOWN) ~= 0 then -- a filter or a snippet has set it, or something has read it
    return
  end
  local from = map.default
  if map.source then
    local length, bytes = read(r, map.source)
    if length == #map.key and (length == 0 or C.memcmp(bytes, map.key, length) == 0) then
      from = map.value
    end
  end
  local length, bytes = read(r, from)
  place.bits, place.data = VALID + length, bytes
end

local settle_all

local function prepare()
  local maps = {}
  for i, map in ipairs(boot.maps or {}) do
    maps[i] = {
      index = vars.index(map.name), default = operand(map.default),
      source = map.source and operand(map.source) or false, key = map.key, value = operand(map.value),
    }
  end
  settle_all = unroll(maps, settle)
end

local _M = {}

--- Call it once nothing will change the request's headers or its client any more.
function _M.settle()
  if not settle_all then
    prepare()
  end
  local r = get_request()
  settle_all(r, C.ngx_http_get_indexed_variable(r, 0))
end

return _M
