-- Finds backends by name. What a balancer has learnt about one survives changes to its endpoints.
local address = require("genkan.net.address")
local resolver = require("genkan.net.resolver")
local store = require("genkan.store")

local _M = {}

local function prepare_endpoints(endpoints)
  for _, endpoint in ipairs(endpoints) do
    endpoint.host = address.bracket(endpoint.address)
    endpoint.peer = endpoint.host .. ":" .. endpoint.port
  end
  return endpoints
end

local function prepare(backend, previous)
  backend.label, backend.namespace = backend.label or backend.name, backend.name:match("^[^/]*")
  backend.endpoints = prepare_endpoints(backend.endpoints or {})
  backend.draining = backend.draining and prepare_endpoints(backend.draining)
  -- Workers start at different endpoints, or the first would get every worker's first request.
  backend.cursor = previous and previous.cursor or math.random(1024)
  backend.scores = previous and previous.scores
  return backend
end

--- Returns a backend by its name.
---@type fun(name: string): table?
_M.get = store.reader("backends", prepare)

--- Returns a backend if it has endpoints, with those of a DNS name looked up. It may yield.
---@param backend table?
---@return table?
function _M.ready(backend)
  if not backend then
    return nil
  end
  local external = backend.external
  if not external then
    return backend.endpoints[1] and backend
  end
  local addresses = resolver.lookup(backend, external.address, backend.trusted)
  if not addresses then
    return nil
  end
  if backend.addresses ~= addresses then
    local endpoints = {}
    for i, text in ipairs(addresses) do
      endpoints[i] = { address = text, port = external.port }
    end
    backend.addresses = addresses
    backend.resolved = prepare({ name = backend.name, label = backend.label, endpoints = endpoints }, backend.resolved)
  end
  return backend.resolved
end

local MAX_DASHES = 16

--- Finds a backend by its name in logs, which raw snippets put into $proxy_upstream_name.
--- That is NAMESPACE-SERVICE-PORT, and any of the three may hold dashes itself.
---@param host table whose own backends come first
---@param label string
---@return table?
function _M.labelled(host, label)
  for _, route in ipairs(host.routes) do
    local backend = route.backend and _M.get(route.backend)
    if backend and backend.label == label then
      return backend
    end
  end
  local dashes = {}
  for at in label:gmatch("()%-") do
    dashes[#dashes + 1] = at
  end
  for i = 1, #dashes <= MAX_DASHES and #dashes or 0 do
    for j = i + 1, #dashes do
      local name = label:sub(1, dashes[i] - 1) .. "/" .. label:sub(dashes[i] + 1, dashes[j] - 1) .. ":" .. label:sub(dashes[j] + 1)
      local backend = _M.get(name) or _M.get(name .. "@cluster-ip")
      if backend then
        return backend
      end
    end
  end
end

return _M
