-- The phases after a backend has answered.
local boot = require("genkan.boot")
local common_headers = require("genkan.filters.common_headers")
local cors = require("genkan.filters.cors")
local metrics = require("genkan.metrics")
local request = require("genkan.request")
local settings = require("genkan.store.settings")
local store = require("genkan.store")
local subrequest = require("genkan.request.subrequest")
local template = require("genkan.request.template")

local _M = {}

--- The header filter of the named locations.
function _M.header_filter()
  local state = request.current()
  if not state then
    if ngx.status >= 400 and not ngx.var.upstream_addr then -- NGINX refused the request before it came to Genkan
      store.sync()
      common_headers.response({ settings = settings.get() })
    end
    return
  elseif state.parent then
    return subrequest.restore_variables(state)
  end
  local policy = state.policy
  if not policy then -- a raw snippet's own location answered
    return common_headers.response(state)
  elseif state.signing_in then
    common_headers.response(state)
    return policy.cors and cors.response(state, policy.cors)
  end
  local filters, refused = policy.response_filters, template.overflowed(state)
  for i = 1, #filters do
    filters[i].response(state, policy[filters[i].name])
  end
  if not refused and template.overflowed(state) then -- the header that is now missing may be one that protects
    return ngx.exit(ngx.ERROR)
  end
end

--- The log phase.
function _M.log()
  local state = not ngx.is_subrequest and request.current()
  local callbacks = state and state.at_end
  if callbacks then
    for i = 1, #callbacks do
      callbacks[i](state)
    end
  end
  if state and state.host and boot.counting then -- one that was only explained has no host by now
    metrics.count(state)
  end
end

return _M
