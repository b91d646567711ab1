-- Answers for a rule that has no valid backend, once the client has passed every check.
---@type Filter
local _M = { name = "noBackend", order = { access = 36 } }

function _M.request(_, status)
  return status
end

return _M
