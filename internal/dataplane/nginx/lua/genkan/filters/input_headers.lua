-- Changes the client's own headers, as more_set_input_headers does, so that authentication sees the change too.
local template = require("genkan.request.template")

---@type Filter
local _M = { name = "inputHeaders", order = { rewrite = 70 }, main_only = true }

function _M.prepare(list)
  return template.headers(list)
end

function _M.request(state, list)
  local _ = ngx.var.best_http_host -- read now, it keeps the client's own Host for the backend
  for _, header in ipairs(list) do
    local value = header.value(state)
    ngx.req.set_header(header.name, value ~= "" and value or nil)
  end
end

return _M
