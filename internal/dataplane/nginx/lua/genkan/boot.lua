-- What the controller says about the nginx.conf that this worker runs. The fields
-- are those of the type boot in Go.
local cjson = require("cjson")

local _M = {}

--- Reads the fields into this module.
---@param path string
function _M.load(path)
  local file = assert(io.open(path))
  for name, value in pairs(cjson.decode(file:read("*a"))) do
    _M[name] = value
  end
  file:close()
end

return _M
