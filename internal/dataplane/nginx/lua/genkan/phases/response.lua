-- The phases after a backend has answered.
local boot = require("genkan.boot")
local headers = require("genkan.request.headers")
local metrics = require("genkan.metrics")
local policies = require("genkan.routing.policy")
local request = require("genkan.request")
local settings = require("genkan.store.settings")
local store = require("genkan.store")
local subrequest = require("genkan.request.subrequest")
local template = require("genkan.request.template")
local traces = require("genkan.traces")

-- It has only the filters that always run.
local EMPTY_POLICY = policies.prepare_for_host({})

local _M = {}

local run_for_sign_in = traces.each(function(filter, state, policy)
  if filter.on_sign_in then
    filter.response(state, policy[filter.name])
  end
end)

local function run_filters(state, policy)
  if state.signing_in then
    return run_for_sign_in(policy.response_filters, state, policy)
  end
  policy.response_filters.run(state, policy)
end

local call_each = traces.each(function(callback, state)
  callback(state)
end)

--- The header filter of the named and lean locations, and of the entry location for the requests that need it.
function _M.header_filter()
  local state = request.current()
  if not state then
    if ngx.status >= 400 and not ngx.var.upstream_addr then -- NGINX refused the request before it came to Genkan
      store.sync()
      run_filters({ settings = settings.get() }, EMPTY_POLICY)
    end
    return
  elseif state.parent then
    return subrequest.restore_variables(state)
  end
  if state.undo then
    headers.undo(state)
  end
  local refused = template.overflowed(state)
  run_filters(state, state.policy or EMPTY_POLICY) -- there is none if a raw snippet's own location answered
  if not refused and template.overflowed(state) then -- the header that is now missing may be one that protects
    return ngx.exit(ngx.ERROR)
  end
end

--- The log phase.
function _M.log()
  local state = not ngx.is_subrequest and request.current()
  call_each(state and state.at_end, state)
  if state and state.host and boot.counting then -- one that was only explained has no host by now
    metrics.count(state)
  end
end

return _M
