-- Decides which backend gets the request: the route's own, a canary's or the fallback.
-- A route with no backend is answered by the last filter, once the client has passed the checks.
local address = require("genkan.net.address")
local backends = require("genkan.balancer.backends")
local balancer = require("genkan.balancer")
local headers = require("genkan.request.headers")
local sticky = require("genkan.balancer.sticky")
local timed_regex = require("genkan.routing.timed_regex")
local traces = require("genkan.traces")
local weights = require("genkan.routing.weights")

local var = ngx.var

---@type Filter
local _M = { name = "backend", order = { rewrite = 90 }, always = true }

local ALWAYS = { always = true, never = false }

-- Returns true if the request asks for the canary, false if it asks not to get it, and else nil.
local function asks_for(state, canary)
  local header = canary.header and var[headers.variable_of(canary.header)]
  if header and canary.headerValue then
    if header == canary.headerValue then
      return true
    end
  elseif header and canary.brokenPattern then
    return false
  elseif header and canary.headerPattern then
    if timed_regex.find(state, header, canary.headerPattern, "jo") then
      return true
    end
  elseif ALWAYS[header] ~= nil then
    return ALWAYS[header]
  end
  return canary.cookie and ALWAYS[var["cookie_" .. canary.cookie]]
end

local function stuck_to(backend, balancing)
  return backend and balancing and balancing.sticky and sticky.belongs(backend, balancing.sticky)
end

-- A canary that has sessions has the cookie of the route's own Service.
local function balancing_of(state, canary)
  local own = canary.balancing
  return own and own.sticky and state.backend and balancer.for_backend(state.backend, own) or own
end

local with_session = traces.each(function(canary, state, ready)
  ready[canary] = backends.ready(backends.get(canary.backend))
  return stuck_to(ready[canary], balancing_of(state, canary)) and canary
end)

-- Returns the canary that the request asks for, and notes in `ready` the one that its roll falls on.
local asked_for = traces.each(function(canary, state, ready)
  local asked, share = ready[canary] and asks_for(state, canary), canary.share or 0
  if ready[canary] and asked == nil and ready.roll >= 0 and ready.roll < share then
    ready.by_weight = canary
  end
  ready.roll = ready.roll - share
  return asked and canary
end)

-- Sessions come first, then headers and cookies, and last the weights, which add up.
local function choose_canary(state, own, balancing)
  if stuck_to(own, balancing) then
    return nil
  end
  local canaries, ready = state.route.canaries, { roll = 0, by_weight = false }
  local canary = with_session(canaries, state, ready)
  if not canary then
    ready.roll = state.explanation and (state.roll or -1) or weights.roll(state.route)
    canary = asked_for(canaries, state, ready) or ready.by_weight or nil
  end
  return canary, ready[canary]
end

local function fall_back(state)
  local policy, route = state.policy, state.route
  local backend = policy.fallback and backends.ready(backends.get(policy.fallback))
  if not backend then
    return 503
  end
  for name, value in pairs({
    ["X-Code"] = "503", ["X-Format"] = var.http_accept or "", ["X-Namespace"] = policy.source.namespace,
    ["X-Ingress-Name"] = policy.fromIngress or policy.source.name,
    ["X-Service-Name"] = route.service or "", ["X-Service-Port"] = route.port or "",
  }) do
    headers.to_backend(state, name, name:lower(), value)
  end
  state.backend, var.proxy_upstream_name, state.label = backend, backend.label, backend.label
end

local ACTIONS = {
  addSlash = function()
    return 301, ngx.escape_uri(var.uri, 0) .. "/" .. var.is_args .. (var.args or "")
  end,
  health = function(state)
    return state.settings.draining and 503 or 200
  end,
  status = function(state)
    state.filters_done = true
    return address.holds(state.settings.statusClients, var.binary_remote_addr) and "@genkan_status" or 403
  end,
  nested = function()
    return 503 -- as in ingress-nginx, such a location has no backend unless it names one
  end,
  native = function()
    return 404 -- only a worker that lacks the snippet gets here
  end,
}

-- Raw directives may name another backend, which then gets the request whatever the route's canaries say.
local function follow_snippet(state, label)
  balancer.switch_backend(state, label, backends.ready(backends.labelled(state.host, label)))
  return not state.backend and 503 or nil
end

function _M.request(state)
  local route, policy = state.route, state.policy
  if policy.raw_location and not state.explanation and var.proxy_upstream_name ~= state.label then
    return follow_snippet(state, var.proxy_upstream_name)
  elseif route.action then
    return ACTIONS[route.action](state)
  elseif not route.backend then
    return nil
  end
  local backend, balancing = state.backend, policy.balancing
  if backend and backend.sticky then
    balancing = balancer.for_backend(backend, balancing)
  end
  backend = backends.ready(backend)
  if route.canaries then
    local canary, its_backend = choose_canary(state, backend, balancing)
    state.canary = canary
    if canary then
      backend, var.proxy_alternative_upstream_name = its_backend, its_backend.label
      balancing = balancing_of(state, canary)
    end
  end
  if not backend then
    return fall_back(state)
  end
  state.backend = backend
  if balancing then
    state.balancing = balancer.prepare(balancing)
  end
end

return _M
