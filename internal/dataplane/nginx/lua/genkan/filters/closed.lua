-- Answers for a route whose protection cannot be applied.
---@type Filter
local _M = { name = "closed", order = { host = 20, rewrite = 40 }, guards_snippet = true }

function _M.request(_, status)
  return status
end

return _M
