-- Arrays of numbers, which take less memory than tables and give the collector nothing to mark.
-- They count from 0, start as zeros, and have no bounds check.
local ffi = require("ffi")

---@type table<"double"|"int32"|"uint32"|"uint16", fun(length: integer): ffi.cdata*>
return {
  double = ffi.typeof("double[?]"),
  int32 = ffi.typeof("int32_t[?]"),
  uint32 = ffi.typeof("uint32_t[?]"),
  uint16 = ffi.typeof("uint16_t[?]"),
}
