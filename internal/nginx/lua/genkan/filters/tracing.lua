-- Traces a request.
---@type Filter
local _M = { name = "tracing", effects = true }

function _M.request() end

return _M
