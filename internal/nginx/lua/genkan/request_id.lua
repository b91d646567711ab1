-- Request IDs. NGINX's own ask OpenSSL for 16 bytes at a time, which costs as much
-- as all of Genkan's routing; these come from the kernel by the hundred.
local ffi = require("ffi")

ffi.cdef([[
  intptr_t getrandom(void *buffer, size_t length, unsigned flags);
  unsigned char *ngx_hex_dump(unsigned char *to, unsigned char *from, size_t length);
]])

local C = ffi.C
local ffi_string = ffi.string

local BYTES, LENGTH = 4096, 32

local random, digits = ffi.new("unsigned char[?]", BYTES), ffi.new("unsigned char[?]", 2 * BYTES)
local used = 2 * BYTES

local function refill()
  repeat until C.getrandom(random, BYTES, 0) == BYTES -- a signal can cut it short
  C.ngx_hex_dump(digits, random, BYTES)
  used = 0
end

local _M = {}

--- Returns 32 random hexadecimal digits. Call it in workers only.
---@return string
function _M.next()
  if used == 2 * BYTES then
    refill()
  end
  used = used + LENGTH
  return ffi_string(digits + (used - LENGTH), LENGTH)
end

return _M
