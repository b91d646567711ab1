-- Slows a response down.
---@type Filter
local _M = { name = "bandwidth", order = { access = 60 } }

function _M.request(_, config)
  ngx.var.genkan_limit_rate = ("%d"):format(config.rate)
  ngx.var.genkan_limit_rate_after = ("%d"):format(config.after or 0)
end

return _M
