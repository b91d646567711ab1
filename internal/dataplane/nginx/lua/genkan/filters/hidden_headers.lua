-- Drops a backend's headers, as proxy_hide_header does.
local response_headers = require("genkan.filters.response_headers")
local traces = require("genkan.traces")

---@type Filter
local _M = { name = "response", order = { response = 10 }, prepare = response_headers.prepare }

function _M.explain()
  return {} -- response_headers.lua stands for all three parts of this field
end

local hide_all = traces.each(function(name)
  ngx.header[name] = nil
end)

function _M.response(state, config)
  hide_all(state.endpoint and config.hide)
end

return _M
