-- Finds backends by name. What a balancer has learnt about one survives changes to its endpoints.
local address = require("genkan.net.address")
local compact = require("genkan.store.compact")
local resolver = require("genkan.net.resolver")
local store = require("genkan.store")

local is_current = store.is_current

local _M = {}

-- Few requests need more of an endpoint than where to connect, so the rest is worked out at its first use.
local DERIVED = {
  address = function(endpoint) return (endpoint.host:gsub("[][]", "")) end,
  peer = function(endpoint) return endpoint.host .. ":" .. endpoint.port end,
}

local ENDPOINT = {
  __index = function(endpoint, field)
    local derive = DERIVED[field]
    if derive then
      endpoint[field] = derive(endpoint)
      return endpoint[field]
    end
  end,
}

local function prepare_endpoints(written, endpoints)
  for i, endpoint in ipairs(written) do
    endpoints[i] = setmetatable({ host = address.bracket(endpoint.address), port = endpoint.port, pod = endpoint.pod }, ENDPOINT)
  end
  return endpoints
end

local function prepare(written, previous)
  local endpoints = written.endpoints or {}
  written.label, written.namespace, written.endpoints = written.label or written.name, written.name:match("^[^/]*"), endpoints
  written.draining = written.draining and prepare_endpoints(written.draining, {})
  -- Workers start at different endpoints, or the first would get every worker's first request.
  written.cursor = previous and previous.cursor or math.random(1024)
  written.scores = previous and previous.scores
  -- The backend is its own list of endpoints, which spares each request a table.
  local backend = compact(written, 1, #endpoints)
  backend.endpoints = prepare_endpoints(endpoints, backend)
  return backend
end

--- Returns a backend by its name.
---@type fun(name: string): table?
_M.get = store.reader("backends", prepare)

--- Is get for the name of a backend that it has returned before, and needs no search while the model stands still.
---@param backend table
---@return table?
function _M.again(backend)
  return is_current(backend) and backend or _M.get(backend.name)
end

-- An idle route keeps its backend even after that has changed, so it keeps only a small one.
local MOST_KEPT_ENDPOINTS = 8

--- Returns the backend that a route names.
---@param route table
---@return table?
function _M.of_route(route)
  local backend = route.last_backend
  if not (backend and is_current(backend)) then
    backend = _M.get(route.backend)
    route.last_backend = backend and #backend.endpoints <= MOST_KEPT_ENDPOINTS and not backend.draining and backend or nil
  end
  return backend
end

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
