-- Sets the values of the FastCGI parameters that the profile names.
local template = require("genkan.request.template")

local var = ngx.var

---@type Filter
local _M = { name = "fastCGI", order = { access = 50 } }

function _M.prepare(config)
  config.params = config.params or {}
  for i, parts in ipairs(config.params) do
    config.params[i] = template.text(parts)
  end
  return config
end

function _M.request(state, config)
  local uri = var.uri
  var.genkan_script_name = uri:sub(-1) == "/" and uri .. (config.index or "") or uri
  for i, expand in ipairs(state.explanation and {} or config.params) do
    var["genkan_param_" .. i - 1] = expand(state)
  end
end

return _M
