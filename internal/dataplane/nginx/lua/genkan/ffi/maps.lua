-- Works out the simple maps of nginx.conf that every proxied request reads. NGINX would
-- hash, allocate and copy for each, which together costs more than all of the routing.
local boot = require("genkan.boot")
local ffi = require("ffi")
local vars = require("genkan.ffi.vars")

ffi.cdef("int memcmp(const void *a, const void *b, size_t length);")

local band = bit.band
local get_flushed, get_indexed, memcmp = ffi.C.ngx_http_get_flushed_variable, ffi.C.ngx_http_get_indexed_variable, ffi.C.memcmp
local get_request = require("resty.core.base").get_request
local is_tls = require("genkan.ffi.openssl").is_on
local set_nocopy = vars.set_nocopy
local type = type

local VALID, KNOWN, LENGTH = vars.VALID, vars.VALID + vars.NOT_FOUND, vars.VALID - 1

-- An operand is a literal, or a variable's index.
local function read(r, places, operand)
  if type(operand) == "string" then
    return #operand, operand
  end
  local value = places[operand]
  if band(value.bits, KNOWN) == 0 then
    get_flushed(r, operand)
  end
  if band(value.bits, KNOWN) ~= VALID then
    return 0, ""
  end
  return band(value.bits, LENGTH), value.data
end

local function settle(r, places, index, default, source, key, value)
  local place = places[index]
  if band(place.bits, KNOWN) ~= 0 then -- a filter or a snippet has set it, or something has read it
    return
  end
  local operand = default
  if source then
    local length, bytes = read(r, places, source)
    if length == #key and (length == 0 or memcmp(bytes, key, length) == 0) then
      operand = value
    end
  end
  local length, bytes = read(r, places, operand)
  place.bits, place.data = VALID + length, bytes
end

local function operand_source(text)
  for offset, name in ipairs(boot.afterHost) do
    if text == "$" .. name then
      return vars.index("http_host") + offset
    end
  end
  return text:sub(1, 1) == "$" and vars.index(text:sub(2)) or ("%q"):format(text)
end

-- With a call for each map, and constants as its arguments, the JIT leaves a few instructions of each.
local function compile()
  local lines = { "local settle = ... return function(r, places)" }
  for i, map in ipairs(boot.maps or {}) do
    lines[i + 1] = ("settle(r, places, %d, %s, %s, %q, %s)"):format(
      vars.index(map.name), operand_source(map.default), map.source and operand_source(map.source), map.key, operand_source(map.value))
  end
  return assert(loadstring(table.concat(lines, "\n") .. " end", "=maps"))(settle)
end

local settle_all
local plain_port, tls_port = boot.ports and boot.ports.plain, boot.ports and boot.ports.tls

local _M = {}

--- Call it once nothing will change the request's headers or its client any more.
function _M.settle()
  if not settle_all then
    settle_all = compile()
  end
  if plain_port then -- NGINX would ask the kernel, over HTTP/2 for every request
    local port = is_tls() and tls_port or plain_port
    set_nocopy("server_port", port, #port)
  end
  local r = get_request()
  settle_all(r, get_indexed(r, 0))
end

return _M
