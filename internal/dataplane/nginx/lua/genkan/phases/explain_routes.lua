-- Describes routes and their backends, for explain.lua.
local backends = require("genkan.balancer.backends")
local conditions = require("genkan.routing.conditions")
local listeners = require("genkan.routing.listeners")
local router = require("genkan.routing.router")

local var = ngx.var

local _M = {}

local function non_empty(list) -- cjson would write an empty list as an object
  return list[1] and list
end

local function path_of(source)
  return source.name and source.namespace .. "/" .. source.name
end

--- Describes a route of a host.
---@param route table
---@param host table
---@return table
function _M.describe(route, host)
  return {
    source = route.policy.source, rule = route.rule, when = route.when, tier = route.tier,
    path = route.path or route.prefix or route.exact,
    match = route.regex and "regex" or route.prefix and "prefix" or "exact",
    action = route.action, backend = route.backend, shadows = route.shadows, origin = route.origin,
    -- The compiler gives each host of Ingresses a root, for the requests that match no path.
    implied = route.path == "/" and not (route.service or route.origin or host.listener) or nil,
  }
end

-- Returns those of a route's conditions that the request does not meet, if there are any.
local function unmet(when, account)
  local failed = { method = not conditions.hold({ method = when.method }, {}, account) and when.method or nil }
  for _, kind in ipairs({ "headers", "query" }) do
    for _, want in ipairs(when[kind] or {}) do
      if not conditions.hold({ [kind] = { want } }, {}, account) then
        failed[kind] = failed[kind] or {}
        table.insert(failed[kind], want)
      end
    end
  end
  return next(failed) and failed
end

-- Asks the router about each route's path alone.
local function add_others(list, state, host)
  local account, uri = {}, state.uri or var.uri
  local winner = state.route and (state.route.split_from or state.route)
  for _, route in ipairs(host.routes) do
    local other = route ~= winner and _M.describe(route, host)
    if other and not other.implied and not route.origin then
      local path = router.match_of(route)
      path.when = nil
      other.misses = not router.match(router.new({ path }), uri, account) or nil
      other.unmet = route.when and not other.misses and unmet(route.when, account) or nil
      list[#list + 1] = other
    end
  end
end

--- Lists the routes that did not win, of each host that the request may fall through to.
---@param state State
---@param host table the one that the request began on
---@return table[]?
function _M.others(state, host)
  local list = {}
  while host do
    add_others(list, state, host)
    host = not (state.route and host == state.host) and host.fallsThrough and listeners.less_specific(host)
  end
  return non_empty(list)
end

--- Lists a backend's endpoints.
---@param backend table?
---@return string[]?
function _M.peers(backend)
  local list = {}
  for i, endpoint in ipairs(backend and backend.endpoints or {}) do
    list[i] = endpoint.peer
  end
  return non_empty(list)
end

--- Describes the canaries of the request's route.
---@param state State
---@return table[]?
function _M.canaries(state)
  local list = {}
  for i, canary in ipairs(state.route.canaries or {}) do
    list[i] = {
      ingress = path_of(canary.source), backend = canary.backend, share = canary.share, cookie = canary.cookie,
      kind = canary.source.kind ~= "Ingress" and canary.source.kind or nil,
      header = canary.header, headerValue = canary.headerValue, headerPattern = canary.headerPattern,
      endpoints = _M.peers(backends.ready(backends.get(canary.backend))),
      chosen = state.backend and state.backend.name == canary.backend,
    }
  end
  return non_empty(list)
end

--- Takes routes or canaries, and says why their backends have no ready endpoint.
---@param users { backend: string? }[]
---@return table[]?
function _M.health_of(users)
  local list = {}
  for _, user in ipairs(users) do
    local backend = user.backend and backends.get(user.backend)
    if backend then
      local unresolved = backend.external and not backends.ready(backend) and backend.external.address or nil
      list[#list + 1] = { name = backend.name, unready = backend.unready, unresolved = unresolved }
    end
  end
  return non_empty(list)
end

--- Lists where the ranges end within which every roll leads to the same backend.
---@param route table
---@return number[]?
function _M.cuts_of(route)
  local list, split = {}, route.split_from and route.split_from.split
  for i, variant in ipairs(split or {}) do
    list[i] = variant.weight_up_to / split[#split].weight_up_to
  end
  for i, canary in ipairs(route.canaries or {}) do
    list[i] = (list[i - 1] or 0) + (canary.share or 0)
  end
  return non_empty(list)
end

return _M
