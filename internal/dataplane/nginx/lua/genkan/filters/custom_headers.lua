-- Sets the headers of custom-headers.
local headers = require("genkan.request.headers")
local template = require("genkan.request.template")

---@type Filter
local _M = { name = "customHeaders", order = { response = 60 } }

function _M.prepare(list)
  return template.headers(list)
end

function _M.response(state, list)
  headers.set_all(list, state)
end

return _M
