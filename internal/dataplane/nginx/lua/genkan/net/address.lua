-- IP addresses and sets of ranges. An address is its 4 or 16 bytes, as in $binary_remote_addr.
local bit = require("bit")
local libc = require("genkan.ffi.libc")
local traces = require("genkan.traces")

local band, bor, lshift = bit.band, bit.bor, bit.lshift
local byte, char, sub = string.byte, string.char, string.sub

local MAPPED = ("\0"):rep(10) .. "\255\255"

local _M = {}

--- Returns the bytes of an address, or nil if the text is none.
---@type fun(text: string): string?
_M.parse = libc.parse_address

--- Puts brackets around an IPv6 address.
---@param text string
---@return string
function _M.bracket(text)
  return text:find(":", 1, true) and "[" .. text .. "]" or text
end

-- Returns the network that an address has at a prefix length, as a table key.
local function network(bytes, length)
  if #bytes == 4 then
    local a, b, c, d = byte(bytes, 1, 4)
    return length > 0 and band(bor(lshift(a, 24), lshift(b, 16), lshift(c, 8), d), lshift(-1, 32 - length)) or 0
  end
  local whole, rest = math.floor(length / 8), length % 8
  return sub(bytes, 1, whole) .. (rest > 0 and char(band(byte(bytes, whole + 1), lshift(0xff, 8 - rest))) or "")
end

--- Makes a set whose lookups cost one step for each prefix length, however many ranges it has.
---@param ranges string[]? in CIDR notation
---@return table?
function _M.set(ranges)
  if not ranges then
    return nil
  end
  local set, groups = { v4 = {}, v6 = {} }, {}
  for _, range in ipairs(ranges) do
    local text, digits = range:match("^(.+)/(%d+)$")
    local bytes, length = _M.parse(text), tonumber(digits)
    local id = #bytes * 1000 + length
    if not groups[id] then
      groups[id] = { length = length, networks = {} }
      table.insert(#bytes == 4 and set.v4 or set.v6, groups[id])
    end
    groups[id].networks[network(bytes, length)] = true
  end
  set.everyone = groups[4000] and groups[16000] and true
  return set
end

local any_holds = traces.each(function(group, bytes)
  return group.networks[network(bytes, group.length)]
end)

--- Reports whether a set holds an address.
---@param set table
---@param bytes string
---@return boolean
function _M.holds(set, bytes)
  if #bytes == 16 and sub(bytes, 1, 12) == MAPPED then
    bytes = sub(bytes, 13)
  end
  return set.everyone or any_holds(#bytes == 4 and set.v4 or #bytes == 16 and set.v6, bytes) or false
end

return _M
