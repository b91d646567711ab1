-- Changes the client's own headers, as more_set_input_headers does, so that authentication sees the change too.
local template = require("genkan.request.template")
local traces = require("genkan.traces")

---@type Filter
local _M = { name = "inputHeaders", order = { rewrite = 70 }, main_only = true }

function _M.prepare(list)
  return template.headers(list)
end

local set_all = traces.each(function(header, state)
  local value = header.value(state)
  ngx.req.set_header(header.name, value ~= "" and value or nil)
end)

function _M.request(state, list)
  local _ = ngx.var.best_http_host -- read now, it keeps the client's own Host for the backend
  set_all(list, state)
end

return _M
