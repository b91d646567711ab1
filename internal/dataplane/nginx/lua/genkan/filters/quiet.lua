-- Keeps a request out of the access log.
---@type Filter
local _M = { name = "quiet", order = { rewrite = 10 }, main_only = true }

function _M.request()
  ngx.var.loggable = "0"
end

return _M
