-- The two functions of OpenResty's resty.string, which raw snippets use and Debian does not package.
local _M = {}

--- Writes bytes in lower-case hexadecimal.
---@param bytes string
---@return string
function _M.to_hex(bytes)
  return (bytes:gsub(".", function(byte)
    return ("%02x"):format(byte:byte())
  end))
end

--- Reads a string of digits, or returns -1.
---@param digits string
---@return integer
function _M.atoi(digits)
  return digits:find("^%d+$") and tonumber(digits) or -1
end

return _M
