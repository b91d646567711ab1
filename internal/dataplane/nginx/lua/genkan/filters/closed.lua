-- Answers for a route whose protection cannot be applied.
---@type Filter
local _M = { name = "closed" }

function _M.request(_, status)
  return status
end

return _M
