-- Answers with another URL, once the client has passed every check.
local path = require("genkan.request.path")

---@type Filter
local _M = { name = "redirect", order = { access = 34 } }

function _M.request(state, config)
  local authority = (config.host or ngx.var.host) .. (config.port and ":" .. config.port or "")
  return config.code, config.scheme .. "://" .. authority .. path.changed(state, config.path)
end

return _M
