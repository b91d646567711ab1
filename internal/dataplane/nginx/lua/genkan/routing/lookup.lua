-- Finds a request's host and its route, in the newest model.
local answer = require("genkan.request.answer")
local backends = require("genkan.balancer.backends")
local boot = require("genkan.boot")
local excess = require("genkan.quotas.excess")
local forwarded = require("genkan.request.forwarded")
local hosts = require("genkan.routing.hosts")
local http3 = require("genkan.http3")
local listeners = require("genkan.routing.listeners")
local ports = require("genkan.routing.ports")
local router = require("genkan.routing.router")
local settings = require("genkan.store.settings")
local store = require("genkan.store")
local vars = require("genkan.ffi.vars")
local weights = require("genkan.routing.weights")

local sync, get_settings, listener_of_request, host_named = store.sync, settings.get, ports.of_request, hosts.named
local match_route, backend_of_route, get_var, set_nocopy = router.match, backends.of_route, vars.get, vars.set_nocopy
local var = ngx.var

-- As constants, these leave nothing in the JIT's traces.
local READS_SERVER_NAME, READS_SUBDOMAIN, READS_ROUTE = boot.reads.server_name, boot.reads.subdomain, boot.reads.route
local READS_KIND, READS_ESCAPED_URI = boot.reads.genkan_route_kind, boot.reads.escaped_request_uri
local HTTP3 = http3.ON

---@class (partial) State
---@field first_host table? the host that the request has fallen through from

local _M = {}

-- The health check and the status page are routes of the default host, and answer whoever serves its other requests.
local function is_own_endpoint(default, uri)
  if not default.own_router then
    local routes = {}
    for _, route in ipairs(default.routes) do
      if route.action == "health" or route.action == "status" then
        routes[#routes + 1] = router.match_of(route)
      end
    end
    default.own_router = router.new(routes)
  end
  return match_route(default.own_router, uri)
end

-- Returns the status for a request on a connection that was made for another listener.
local function check_connection(state, listener, name, host)
  if ports.must_close(listener) then
    return answer.disconnect()
  end
  local sni = host.scope and not host.anySNI and listener ~= listeners.HTTP and (var.ssl_server_name or state.sni)
  if sni and sni ~= name and listeners.for_sni(listener, sni).tls.scope ~= host.scope then
    return 421
  end
end

local function find_on_listener(state, listener)
  local name = get_var("host")
  local match = listeners.match(listener, name)
  local host = match.loose and state.server_host and hosts.get(state.server_host) or match.host
  if match.catch_all and host == match.host and is_own_endpoint(hosts.default(), get_var("uri")) then
    host = hosts.default()
  end
  local misdirected = (host.scope or not listener.shared) and check_connection(state, listener, name, host)
  if misdirected then
    state.misdirected = misdirected
  end
  return host, match.unknown
end

--- Finds the host, and the settings that go with it.
---@param state State
---@return Listener? listener, boolean? behind_hop see ports.of_request
function _M.find_host(state)
  state.settings = get_settings()
  local listener, behind_hop = listener_of_request(state.settings)
  local host, unknown
  if listener then
    host, unknown = find_on_listener(state, listener)
  else
    host, unknown = host_named(get_var("host"))
  end
  state.host = host or state.server_host and hosts.get(state.server_host) or hosts.default()
  if unknown then
    state.host_unknown = true
  end
  if HTTP3 and http3.excludes(state.host) and http3.is_current() then
    state.misdirected = 421
  end
  return listener, behind_hop
end

local function set_public_port(port)
  set_nocopy("pass_port", port, 1, #port)
  set_nocopy("pass_server_port", port, 1, #port)
end

--- Finds the host and the client of a new request.
---@param state State
---@param server_host string? the host that serves a name which no Ingress defines, in place of the default
function _M.begin(state, server_host)
  sync()
  if HTTP3 and http3.is_current() then
    http3.begin(state)
  end
  if server_host then
    state.server_host = server_host
  end
  local listener, behind_hop = _M.find_host(state)
  if listener and listener.publicPort then
    set_public_port(listener.publicPort)
  end
  if READS_SERVER_NAME then
    vars.override("server_name", state.host.hostname or state.host.name)
  end
  if READS_SUBDOMAIN and state.host.name:find("^%*") then
    var.subdomain = var.host:match("^[^.]*")
  end
  local trust = behind_hop and state.settings.forwardedBehindHop or state.settings.forwarded
  if trust then
    forwarded.apply(trust, behind_hop)
  end
end

-- Sets the variables that nginx.conf reads, and only those.
local function set_route_variables(state, route, policy, backend)
  state.label = route.service and backend and backend.label or "upstream-default-backend"
  set_nocopy("proxy_upstream_name", state.label, 1, #state.label)
  if READS_ROUTE then
    var.namespace, var.ingress_name = policy.source.namespace or "", policy.fromIngress or policy.source.name or ""
    var.service_name, var.service_port, var.location_path = route.service or "", route.port or "", route.path or ""
  end
  if READS_KIND then
    var.genkan_route_kind = policy.source.kind or ""
  end
  if READS_ESCAPED_URI then
    var.escaped_request_uri = ngx.escape_uri(var.request_uri)
  end
end

-- The host's policy has run, and the hosts of one scope have the same, unless one is closed or guarded.
local function fall_through(state, uri)
  local host = state.host.fallsThrough and listeners.less_specific(state.host)
  if not host then
    return nil
  end
  state.first_host, state.host = state.first_host or state.host, host
  if host.guarded or host.policy and host.policy.closed then
    return nil
  end
  local route, err = match_route(host, uri, state)
  if route then
    return route, err
  end
  return fall_through(state, uri)
end

-- The answer counts for the host that was asked for, however far the request has fallen.
local function status_without_route(state)
  local last = state.first_host and state.host
  state.host = state.first_host or state.host
  return last and last.policy and last.policy.closed or 404
end

local function find_route_anew(state)
  local old = state.first_host or state.host
  state.first_host = nil
  _M.find_host(state)
  if state.host.policy and state.host.name ~= old.name then -- the name has changed hands, and this policy has not run
    return 503
  end
  return state.misdirected or _M.find_route(state)
end

--- Chooses the route for the request's current path.
---@param state State
---@return integer? status if there is none to go on with
function _M.find_route(state)
  local uri = get_var("uri")
  state.host = state.first_host or state.host
  local route, err = match_route(state.host, uri, state)
  if not route then
    route, err = fall_through(state, uri)
  end
  if route and route.split and not err then
    route = weights.choose(route, state.explanation and (state.roll or 0) or weights.roll(route))
  end
  local backend = route and route.backend and backend_of_route(route)
  -- The backend is gone if the host changed just now, and then the newer host names another.
  if route and route.backend and not backend and sync() then
    return find_route_anew(state)
  end
  if err then
    ngx.log(ngx.ERR, "a regex of the path ", route.path, " of ", state.host.name, " failed: ", err)
    excess.note("regex_time", route.policy.source.namespace)
    return 503
  elseif state.host_unknown and not (route and route.action == "health") then
    return 503
  elseif not route then
    return status_without_route(state)
  elseif state.server_host and state.host.scope and not boot.servers[state.server_host][route.policy.profile] then
    return 503 -- this server block lacks the route's location, and a reload is about to end it
  end
  state.uri, state.route, state.policy, state.backend = uri, route, route.policy, backend
  if route.regex then
    state.captures = nil
  end
  if state.canary then -- of the route before an internal redirect
    state.canary = nil
  end
  set_route_variables(state, route, route.policy, backend)
end

return _M
