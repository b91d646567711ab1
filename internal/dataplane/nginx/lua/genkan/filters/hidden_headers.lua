-- Drops a backend's headers, as proxy_hide_header does.
local response_headers = require("genkan.filters.response_headers")

---@type Filter
local _M = { name = "response", order = { response = 10 }, prepare = response_headers.prepare }

function _M.explain()
  return {} -- response_headers.lua stands for all three parts of this field
end

function _M.response(state, config)
  for _, name in ipairs(state.endpoint and config.hide or {}) do
    ngx.header[name] = nil
  end
end

return _M
