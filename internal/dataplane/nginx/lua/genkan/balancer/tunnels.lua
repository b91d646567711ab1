-- Reaches the endpoints of a backend with a BackendTLSPolicy through the sockets of package tunnel, which adds the TLS.
local agent = require("genkan.net.agent")
local excess = require("genkan.quotas.excess")
local request = require("genkan.request")
local values = require("genkan.store.values")
local vars = require("genkan.ffi.vars")
local waits = require("genkan.quotas.waits")

-- The sockets are sure to stay for a minute.
local RENEW_SECONDS, VALID_SECONDS = 30, 50
-- They go after an hour without a lease.
local IDLE_SECONDS = 3600

---@class (partial) State
---@field tunnelled table<string, string>? the endpoints of the attempts so far, by their sockets

--- How one route's connections are opened.
---@class Tunnel
---@field id string
---@field settings table

local _M = {}

local function as_is(content)
  return content
end

--- Prepares a model.BackendTLS that has a Verification, and whose key pair is prepared.
---@param tls table
---@param policy table that of the route, for its namespace and its timeouts
---@param http2 boolean?
---@return Tunnel
function _M.prepare(tls, policy, http2)
  local pair, upstream = tls.keyPair, policy.upstream or {}
  local settings = {
    namespace = policy.source.namespace, verify = values.get(tls.verify, as_is),
    chain = pair and pair.chain:sub(#"data:" + 1), key = pair and pair.key:sub(#"data:" + 1),
    http2 = http2, connect = upstream.connect, send = upstream.send,
  }
  local id = table.concat({ tls.id, settings.namespace, http2 and "h2" or "", settings.connect or "", settings.send or "" }, " ")
  return { id = id, settings = settings }
end

local function ask(tunnel, backend)
  local endpoints = {}
  for _, list in ipairs({ backend.endpoints, backend.draining }) do
    for _, endpoint in ipairs(list) do
      endpoints[#endpoints + 1] = endpoint.peer
    end
  end
  local answer, err = agent.ask("/tunnels", { id = tunnel.id, endpoints = endpoints })
  if answer and answer.needsSettings then
    answer, err = agent.ask("/tunnels", { id = tunnel.id, endpoints = endpoints, settings = tunnel.settings })
  end
  if not answer then
    ngx.log(ngx.ERR, "no TLS connection to ", backend.name, " can be opened: ", err)
  elseif answer.full then
    excess.note("tls_sockets", tunnel.settings.namespace)
  end
  return answer and answer.sockets
end

local function lease_of(tunnel, backend)
  return backend.leases and backend.leases[tunnel.id]
end

local function renew(tunnel, backend)
  local asked_at = ngx.now()
  local sockets = ask(tunnel, backend)
  if not sockets then
    return nil
  end
  backend.leases = backend.leases or {}
  for id, lease in pairs(backend.leases) do
    backend.leases[id] = lease.at + IDLE_SECONDS > asked_at and lease or nil
  end
  backend.leases[tunnel.id] = { sockets = sockets, at = asked_at, renew_at = asked_at + RENEW_SECONDS }
  return true
end

--- Sees to it that each of a backend's endpoints has its socket. It may yield.
---@param tunnel Tunnel
---@param backend table one with endpoints
---@param state State? the request that waits, if one does
---@return boolean?
function _M.open(tunnel, backend, state)
  local lease, now = lease_of(tunnel, backend), ngx.now()
  local valid = lease and now < lease.at + VALID_SECONDS
  if valid and now < lease.renew_at then
    return true
  elseif valid then
    lease.renew_at = now + 1 -- the others go on meanwhile
  end
  if state then
    return waits.run(state, renew, tunnel, backend) or valid
  end
  return renew(tunnel, backend) or valid
end

--- Reports whether `open` has succeeded for this version of a backend.
---@param tunnel Tunnel
---@param backend table
---@return boolean
function _M.is_open(tunnel, backend)
  return lease_of(tunnel, backend) ~= nil
end

--- Returns the address that leads to an endpoint, or nil if there is none.
---@param tunnel Tunnel
---@param backend table
---@param endpoint table
---@return string?
function _M.socket(tunnel, backend, endpoint)
  local lease = lease_of(tunnel, backend)
  return lease and lease.sockets[endpoint.peer]
end

local function name_endpoints(state)
  local addresses = ngx.var.upstream_addr
  if addresses then
    vars.override("upstream_addr", (addresses:gsub("unix:[^,]-/tls%-%w+", state.tunnelled)))
  end
end

--- Has logs and traces show the endpoint in place of its socket.
---@param state State
---@param socket string
---@param endpoint table
function _M.show_endpoint(state, socket, endpoint)
  if not state.tunnelled then
    state.tunnelled = {}
    request.defer(state, name_endpoints, true)
  end
  state.tunnelled[socket] = endpoint.peer
end

return _M
