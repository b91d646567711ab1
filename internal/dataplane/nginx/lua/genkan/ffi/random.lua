-- Random IDs. NGINX's $request_id asks OpenSSL for 16 bytes at a time, which costs as much
-- as all of Genkan's routing; these come from the kernel in batches. Call it in workers only.
local ffi = require("ffi")

ffi.cdef("intptr_t getrandom(void *buffer, size_t length, unsigned flags);")

local BYTES, LENGTH = 1024, 32

local bytes, digits, digits_of = ffi.new("uint8_t[?]", BYTES), ffi.new("uint16_t[?]", BYTES), ffi.new("uint16_t[256]")
for byte = 0, 255 do
  ffi.copy(digits_of + byte, ("%02x"):format(byte), 2)
end

local batch, used = "", 0

local function refill()
  repeat until ffi.C.getrandom(bytes, BYTES, 0) == BYTES -- a signal can cut it short
  for i = 0, BYTES - 1 do
    digits[i] = digits_of[bytes[i]]
  end
  batch, used = ffi.string(digits, 2 * BYTES), 0
end

local _M = { LENGTH = LENGTH }

--- Returns a text, and the place in it of LENGTH hexadecimal digits that nobody else gets. It makes no string for them.
---@return string text, integer from
function _M.take()
  if used == #batch then
    refill()
  end
  used = used + LENGTH
  return batch, used - LENGTH + 1
end

--- Returns such digits as a string.
---@return string
function _M.id()
  local text, from = _M.take()
  return text:sub(from, from + LENGTH - 1)
end

return _M
