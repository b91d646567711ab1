-- Gives NGINX an endpoint for each attempt at a backend.
local attempts = require("genkan.balancer.attempts")
local backends = require("genkan.balancer.backends")
local balancer = require("ngx.balancer")
local copies = require("genkan.net.copies")
local ejection = require("genkan.balancer.ejection")
local error_line = require("genkan.balancer.error_line")
local request = require("genkan.request")
local round_robin = require("genkan.balancer.round_robin")
local store = require("genkan.store")
local template = require("genkan.request.template")
local tunnels = require("genkan.balancer.tunnels")

local current_state, sync, get_again = request.current, store.sync, backends.again
local next_in_turn, describe_attempt = round_robin.pick, error_line.describe
local set_current_peer, set_more_tries, set_timeouts =
  balancer.set_current_peer, balancer.set_more_tries, balancer.set_timeouts

local MAX_TRIES = 100

--- A way to choose. pick returns an endpoint that `usable` accepts, or nil if there is
--- none; `usable` is nil when all are. done hears how each attempt ended.
---@class Picker
---@field description string
---@field pick fun(backend: table, usable: (fun(endpoint: table): boolean)?, state: State): table?
---@field done (fun(backend: table, endpoint: table, failed: boolean?, state: State))?

---@class (partial) State
---@field attempt { backend: table, endpoint: table, balancing: table }? the one under way, if its outcome is wanted
---@field supervised table? the policy under which each attempt needs more than an endpoint
---@field tried table<string, boolean>? the endpoints of the failed attempts

local PICKERS = {
  ewma = require("genkan.balancer.ewma"),
  hash = require("genkan.balancer.hash"),
  least_connections = require("genkan.balancer.least_connections"),
  sticky = require("genkan.balancer.sticky"),
}

local _M = {}

--- Prepares a route's or a canary's way of choosing, at its first use.
---@param balancing table?
---@return table?
function _M.prepare(balancing)
  if balancing and not balancing.picker then
    local name = balancing.sticky and "sticky" or balancing.hashBy and "hash" or balancing.algorithm
    balancing.picker, balancing.hashBy = PICKERS[name] or round_robin, template.text(balancing.hashBy)
    balancing.description = balancing.picker.description
      .. (balancing.sticky and balancing.sticky.drain and " that stay on terminating pods" or "")
      .. (balancing.eject and ", resting pods that fail" or "")
  end
  return balancing
end

--- Reports whether a way of choosing must hear how attempts end, which takes the log phase.
---@param balancing table?
---@return boolean
function _M.hears_outcome(balancing)
  local picker = balancing and PICKERS[balancing.algorithm]
  return (balancing and balancing.eject or picker and picker.done) and true or false
end

local NO_BALANCING, ROUND_ROBIN = {}, _M.prepare({})

--- Takes a request off the short way through the balancer, so that its deadline, retries and mirrors apply.
---@param state State
function _M.supervise(state)
  state.balancing, state.supervised = state.balancing or ROUND_ROBIN, state.policy
end

--- Returns a route's way of choosing under the affinity of a backend. That belongs to the Service: its
--- cookie holds on every route to it, but only the routes that ask for affinity hand the cookie out.
---@param backend table
---@param balancing table?
---@return table?
function _M.for_backend(backend, balancing)
  local own = balancing or NO_BALANCING
  if not backend.sticky or own.sticky and own.sticky.own or not own.sticky and not PICKERS.sticky.has_cookie(backend.sticky) then
    return balancing
  end
  backend.balancings = backend.balancings or setmetatable({}, { __mode = "k" })
  if not backend.balancings[own] then
    local sticky = own.sticky and { own_name = own.sticky.name, drain = own.sticky.drain or false } or { silent = true }
    backend.balancings[own] = { eject = own.eject, sticky = setmetatable(sticky, { __index = backend.sticky }) }
  end
  return backend.balancings[own]
end

local function attempt_ended(state, failed)
  local attempt = state.attempt
  state.attempt = nil
  if attempt.balancing.picker.done then
    attempt.balancing.picker.done(attempt.backend, attempt.endpoint, failed, state)
  end
  if attempt.balancing.eject then
    ejection.record(attempt.backend, attempt.endpoint, attempt.balancing.eject, failed)
  end
end

local function request_ended(state)
  if state.attempt then
    local status = request.upstream_status()
    attempt_ended(state, status and status >= 500) -- nil if the client left first
  end
end

-- Prefers the endpoints that have not been tried and are not resting, then those not tried, then any.
local function pick_preferred(picker, state, backend, balancing, tried)
  local untried = tried and function(endpoint)
    return not tried[endpoint.peer]
  end
  local healthy = balancing and balancing.eject and function(endpoint)
    return not (tried and tried[endpoint.peer]) and not ejection.resting(backend, endpoint)
  end
  return healthy and picker.pick(backend, healthy, state)
    or untried and picker.pick(backend, untried, state)
    or picker.pick(backend, nil, state)
end

local function pick(state, backend, balancing, tried)
  local picker = balancing and balancing.picker or round_robin
  if tried or balancing and balancing.eject then
    return pick_preferred(picker, state, backend, balancing, tried)
  end
  return picker.pick(backend, nil, state) -- the JIT compiles no function that makes closures
end

local function first_attempt(state, backend, tries)
  local upstream = state.policy and state.policy.upstream or {}
  tries = tries or upstream.tries or math.min(#backend.endpoints, MAX_TRIES)
  if tries > 1 then
    set_more_tries(tries - 1)
  end
  if upstream.connect then
    set_timeouts(upstream.connect / 1000, upstream.send / 1000, upstream.read / 1000)
  end
end

-- Time may have passed since routing: an upload, an auth call, a failed attempt.
local function newest(backend)
  sync()
  local current = get_again(backend)
  return current and current.endpoints[1] and current or backend
end

--- Sends the request to the backend that raw directives have named in $proxy_upstream_name.
---@param state State
---@param label string
---@param backend table? nil if there is none of that name
function _M.switch_backend(state, label, backend)
  state.label, state.backend = label, backend
  state.balancing = backend and _M.prepare(_M.for_backend(backend))
end

-- A raw snippet's own location can name a backend in $proxy_upstream_name.
local function follow_snippet(state)
  local label = ngx.var.proxy_upstream_name
  if (not state.backend or label ~= state.label) and not balancer.get_last_failure() then
    state.endpoint = nil
    _M.switch_backend(state, label, backends.labelled(state.host, label))
  end
end

local function tunnel_of(state)
  local tls = state.policy and state.policy.backendTLS
  return tls and not state.to_error_page and tls.tunnel
end

-- With a tunnel, the endpoint's own address would get plain text.
local function set_peer(state, backend, endpoint, tunnel)
  if not tunnel then
    return set_current_peer(endpoint.host, endpoint.port)
  end
  local socket = tunnels.socket(tunnel, backend, endpoint)
  if not socket then
    return ngx.exit(ngx.ERROR)
  end
  tunnels.show_endpoint(state, socket, endpoint)
  set_current_peer(socket)
end

-- After a backoff NGINX begins anew, and must be told the tries and the timeouts again.
local function begin_supervised(state, backend)
  local again = state.endpoint ~= nil and not state.has_waited
  state.has_waited = nil
  if not again then
    first_attempt(state, backend, attempts.left(state))
  end
  if not attempts.begin(state, again) then
    return false
  elseif state.copy then -- only now has the request passed the WAF and the limit on its body
    copies.send(state.copy)
    state.copy = nil
  end
  return true
end

local function balance_otherwise(state)
  if state and (state.raw_server or not state.backend) then
    follow_snippet(state)
  end
  local backend = state and state.backend
  if not backend or not backend.endpoints[1] then
    return ngx.exit(ngx.ERROR)
  end
  local tunnel, current = tunnel_of(state), newest(backend)
  if not tunnel or tunnels.is_open(tunnel, current) then -- this phase cannot wait for sockets
    backend = current
  end
  if state.attempt then
    attempt_ended(state, true)
  end
  local balancing, last = state.balancing, state.endpoint
  if balancing and state.supervised == state.policy and state.supervised then
    if not begin_supervised(state, backend) then
      return ngx.exit(ngx.ERROR)
    end
  elseif not last then
    first_attempt(state, backend)
  end
  state.tried = last and (state.tried or {})
  if last then
    state.tried[last.peer] = true
  end
  local endpoint = pick(state, backend, balancing, state.tried)
  if balancing and (balancing.eject or balancing.picker.done) then
    state.attempt = { backend = backend, endpoint = endpoint, balancing = balancing }
    request.defer(state, request_ended)
  end
  state.endpoint = endpoint
  describe_attempt(state, endpoint, last ~= nil)
  set_peer(state, backend, endpoint, tunnel)
end

--- The balancer phase of every pool.
function _M.balance()
  local state = current_state()
  if not state or state.endpoint or state.balancing or state.raw_server or not state.backend or tunnel_of(state) then
    return balance_otherwise(state)
  end
  local backend = newest(state.backend)
  local endpoint = next_in_turn(backend)
  first_attempt(state, backend)
  state.endpoint = endpoint
  describe_attempt(state, endpoint)
  set_current_peer(endpoint.host, endpoint.port)
end

return _M
