-- Shapes the request that the backend gets, once the client has passed every check.
local headers = require("genkan.request.headers")
local pools = require("genkan.balancer.pools")
local template = require("genkan.request.template")

local var = ngx.var

---@type Filter
local _M = { name = "request", order = { access = 40 }, always = true, begins_shaping = true }

function _M.prepare(config)
  config.host = template.line(config.host)
  template.headers(config.headers)
  return config
end

local function apply(state, config)
  if config.host then
    headers.to_backend(state, "Host", "host", config.host(state))
  end
  if config.connection then
    var.genkan_connection = config.connection
  end
  headers.all_to_backend(config.headers, state)
end

function _M.request(state, config)
  if not state.backend then
    return 404
  end
  headers.all_to_backend(state.settings.requestHeaders, state)
  if config then
    apply(state, config)
  end
  if state.policy.upstream.scheme then
    return pools.choose(state)
  end
end

return _M
