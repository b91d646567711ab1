-- Finds where to connect to a backend that Lua calls by itself: a mirror or an auth service.
local backends = require("genkan.balancer.backends")
local pools = require("genkan.balancer.pools")
local round_robin = require("genkan.balancer.round_robin")
local tunnels = require("genkan.balancer.tunnels")

local _M = {}

--- Prepares a model.Callee in place, and returns it.
---@param callee table
---@param policy table that of the route
---@return table
function _M.prepare(callee, policy)
  if callee.tls then
    pools.prepare(callee.tls, policy, callee.http2)
  end
  return callee
end

--- Returns one of the backend's endpoints, or the socket that adds TLS on the way to it. It may yield.
---@param callee table
---@return { host: string, port: integer? }? place, string? err
function _M.locate(callee)
  local backend = backends.ready(backends.get(callee.backend))
  if not backend then
    return nil, "it has no ready pod"
  end
  local endpoint = round_robin.pick(backend)
  if not callee.tls then
    return endpoint
  end
  local socket = tunnels.open(callee.tls.tunnel, backend) and tunnels.socket(callee.tls.tunnel, backend, endpoint)
  if not socket then
    return nil, "no TLS connection to it can be opened"
  end
  return { host = socket }
end

return _M
