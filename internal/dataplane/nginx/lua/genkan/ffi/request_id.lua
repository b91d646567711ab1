-- Request IDs. NGINX's own ask OpenSSL for 16 bytes at a time, which costs as much
-- as all of Genkan's routing; these come from the kernel by the hundred.
local ffi = require("ffi")

ffi.cdef([[
  intptr_t getrandom(void *buffer, size_t length, unsigned flags);
  unsigned char *ngx_hex_dump(unsigned char *to, unsigned char *from, size_t length);
]])

local C = ffi.C
local ffi_copy, ffi_string = ffi.copy, ffi.string

local BYTES, LENGTH = 4096, 32

local random, digits = ffi.new("unsigned char[?]", BYTES), ffi.new("unsigned char[?]", 2 * BYTES)
local used = 2 * BYTES

local function refill()
  repeat until C.getrandom(random, BYTES, 0) == BYTES -- a signal can cut it short
  C.ngx_hex_dump(digits, random, BYTES)
  used = 0
end

local function take()
  if used == 2 * BYTES then
    refill()
  end
  used = used + LENGTH
  return digits + (used - LENGTH)
end

local _M = { LENGTH = LENGTH }

--- Returns 32 random hexadecimal digits. Call it in workers only.
---@return string
function _M.next()
  return ffi_string(take(), LENGTH)
end

--- Writes such digits into a buffer.
---@param to ffi.cdata*
function _M.write(to)
  ffi_copy(to, take(), 32) -- a literal, which the JIT turns into a few moves
end

return _M
