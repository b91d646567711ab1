-- Finds a request's host and its route, in the newest model.
local backends = require("genkan.balancer.backends")
local boot = require("genkan.boot")
local excess = require("genkan.quotas.excess")
local forwarded = require("genkan.request.forwarded")
local hosts = require("genkan.routing.hosts")
local router = require("genkan.routing.router")
local settings = require("genkan.store.settings")
local store = require("genkan.store")
local vars = require("genkan.ffi.vars")
local weights = require("genkan.routing.weights")

local var = ngx.var

---@class (partial) State
---@field server_host string? the host whose server block the request is in

local _M = {}

--- Finds the host, and the settings that go with it.
---@param state State
function _M.find_host(state)
  state.settings = settings.get()
  local listeners = state.settings.listeners
  local listener = listeners and listeners[tonumber(var.server_port)]
  local host, unknown = hosts.named(vars.get("host"), listener)
  state.host = host or state.server_host and not listener and hosts.get(state.server_host) or hosts.default(listener)
  if unknown then
    state.host_unknown = true
  end
end

--- Finds the host and the client of a new request.
---@param state State
---@param server_host string? the host that serves a name which no Ingress defines, in place of the default
function _M.begin(state, server_host)
  store.sync()
  if server_host then
    state.server_host = server_host
  end
  _M.find_host(state)
  if boot.reads.server_name then
    vars.override("server_name", state.host.name)
  end
  if boot.reads.subdomain and state.host.name:find("^%*") then
    var.subdomain = var.host:match("^[^.]*")
  end
  if state.settings.forwarded then
    forwarded.apply(state.settings.forwarded)
  end
end

-- Sets the variables that nginx.conf reads, and only those.
local function set_route_variables(state, route, policy, backend)
  local reads = boot.reads
  state.label = route.service and backend and backend.label or "upstream-default-backend"
  vars.set_nocopy("proxy_upstream_name", state.label, 1, #state.label)
  if reads.route then
    var.namespace, var.ingress_name = policy.source.namespace or "", policy.source.name or ""
    var.service_name, var.service_port, var.location_path = route.service or "", route.port or "", route.path or ""
  end
  if reads.genkan_route_kind then
    var.genkan_route_kind = policy.source.kind or ""
  end
  if reads.escaped_request_uri then
    var.escaped_request_uri = ngx.escape_uri(var.request_uri)
  end
end

--- Chooses the route for the request's current path.
---@param state State
---@return integer? status if there is none to go on with
function _M.find_route(state)
  local uri = vars.get("uri")
  local route, err = router.match(state.host.router, uri, state)
  if route and route.split and not err then
    route = weights.choose(route, state.explanation and 0 or weights.roll(route))
  end
  local backend = route and route.backend and backends.get(route.backend)
  -- The backend is gone if the host changed just now, and then the newer host names another.
  if route and route.backend and not backend and store.sync() then
    _M.find_host(state)
    return _M.find_route(state)
  end
  if err then
    ngx.log(ngx.ERR, "a regex of the path ", route.path, " of ", state.host.name, " failed: ", err)
    excess.note("regex_time", route.policy.source.namespace)
    return 503
  elseif state.host_unknown and not (route and route.action == "health") then
    return 503
  elseif not route then
    return 404
  end
  state.uri, state.route, state.policy, state.backend = uri, route, route.policy, backend
  if route.regex then
    state.captures = nil
  end
  set_route_variables(state, route, route.policy, backend)
end

return _M
