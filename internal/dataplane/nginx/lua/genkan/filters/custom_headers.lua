-- Sets the headers of custom-headers.
local headers = require("genkan.request.headers")
local template = require("genkan.request.template")

---@type Filter
local _M = { name = "customHeaders", order = { response = 60 } }

function _M.prepare(list)
  return template.headers(list)
end

function _M.response(state, list)
  for _, header in ipairs(list) do
    headers.set(header.name, header.key, header.value(state))
  end
end

return _M
