-- Hosts, decoded and ready to serve, and the search among those of Ingresses.
local boot = require("genkan.boot")
local compact = require("genkan.store.compact")
local excess = require("genkan.quotas.excess")
local parts = require("genkan.store.parts")
local policy = require("genkan.routing.policy")
local regex_cache = require("genkan.routing.regex_cache")
local router = require("genkan.routing.router")
local store = require("genkan.store")
local timed_regex = require("genkan.routing.timed_regex")
local values = require("genkan.store.values")
local weights = require("genkan.routing.weights")

local byte, find, sub = string.byte, string.find, string.sub

local DOT, STAR, TILDE = byte("."), byte("*"), byte("~")

local _M = {
  --- What the wildcard of an Ingress stands for, with its dot.
  FIRST_LABEL = "^[%w_-]+%.",
}

-- A route gets the backend that it last found, and its text for the error log.
local LATER_ROUTE_FIELDS = 2

local function link(routes, policies)
  for i, written in ipairs(routes) do
    if written.location and boot.locations[written.location] == false then -- the template has named locations only
      written.location = nil
    end
    weights.take_only_backend(written)
    local route = compact(written, LATER_ROUTE_FIELDS)
    weights.prepare(route)
    routes[i], route.policy = route, policies[route.policy]
    for _, variant in ipairs(route.split or {}) do
      variant.policy = policies[variant.policy]
    end
    link(route.nested or {}, policies)
  end
end

-- Takes a host, or one of its parts.
local function has_locations(host, part, previous)
  for _, route in ipairs(previous and host.server and part.routes or {}) do
    if route.location and boot.locations[route.location] == nil then
      return false
    end
  end
  local known = boot.servers[host.name] or boot.profiles
  for _, config in ipairs(part.policies or {}) do
    if not known[config.profile] then
      return false
    end
  end
  return true
end

local function servable(host, previous)
  if host.server and not boot.servers[host.name] then -- its raw snippet may be what guards it
    return false
  end
  for _, part in pairs(host.parts or { host }) do
    if (host.server or not part.prepared) and not has_locations(host, part, previous) then
      return false
    end
  end
  return true
end

local function prepare_whole(host)
  local policies = host.policies or {}
  for number, config in ipairs(policies) do
    policies[number] = policy.for_route(config, number)
  end
  host.routes = host.routes or {}
  link(host.routes, policies)
end

-- Only the parts that the last version of the host lacks are prepared, and of their policies only the new ones.
local function prepare_parts(host, previous)
  local known, by_id = previous and previous.policies_by_id or {}, {}
  for _, name in ipairs(host.policyParts or {}) do
    local part = host.parts[name]
    for i, id in ipairs(part.ids) do
      part.policies[i] = known[id] or policy.for_route(part.policies[i], id)
      by_id[id] = part.policies[i]
    end
    part.prepared = true
  end
  for _, name in ipairs(host.routeParts) do
    local part = host.parts[name]
    if not part.prepared then
      link(part.routes, by_id)
      part.prepared = true
    end
  end
  host.routes, host.policies_by_id = parts.join(host.parts, host.routeParts, "routes"), by_id
end

local get, prepare

-- Returns what stands in for a host that this worker cannot serve.
local function closed(name, status, scope)
  return prepare({ name = name, scope = scope, stand_in = true, policy = { closed = status } })
end

--- Returns a host that gives every request this status.
---@type fun(name: string, status: integer): table
_M.closed = closed

-- A part or a value is gone if the host changed just now, and then the newer host names another.
local function newer(host)
  return store.sync() and get(host.name) or closed(host.name, 503, host.scope)
end

function prepare(host, previous)
  if host.routeParts then
    host.parts = parts.load(host, previous and previous.parts or {})
    if not host.parts then
      return newer(host)
    end
  end
  -- A worker from before a reload lacks the new profiles, and keeps the routes that it had.
  if not servable(host, previous) then
    return previous or closed(host.name, 503, host.scope)
  end
  if not values.load(host.values) then
    return newer(host)
  end
  for _, pattern in ipairs(host.patterns or {}) do
    pattern.pattern, pattern.options = pattern.regex, "jo"
    regex_cache.hold(pattern)
  end
  if host.parts then
    prepare_parts(host, previous)
  else
    prepare_whole(host)
  end
  if host.scope then -- its stored name starts with its listener's
    host.hostname = host.name:match(" (.*)")
  end
  if host.policy then
    policy.prepare_for_host(host.policy)
  end
  host.policies, host.values, host.policyParts, host.routeParts = nil, nil, nil, nil
  -- The host is its own router and its own list of routes, which spares two tables.
  local ready = compact(router.new(host.routes, host), 1, #host.routes)
  ready.routes = table.move(host.routes, 1, #host.routes, 1, ready)
  return ready
end

get = store.reader("hosts", prepare)

--- Returns a host by its stored name.
---@type fun(name: string): table?
_M.stored = get

-- The locations of a deleted host's raw snippet stay until the reload, and must not lose the host's checks.
-- So does the claim of a deleted route, whose name would reach a wildcard outside that one's server block.
local function by_name(name)
  return get(name) or (boot.servers[name] or boot.claimed[name]) and closed(name, 404)
end

--- Returns a host by the name in its rule, which may be a wildcard.
---@type fun(name: string): table?
_M.get = by_name

--- Returns the host whose regex alias matches a name, if any. A namespace may spend half of
--- the time that is left, so slow regexes keep no other's from being tried.
---@param name string
---@return table? host, boolean? unknown whether a regex failed that might have matched
function _M.by_pattern(name)
  local list, accounts, left, failed = get("~"), nil, timed_regex.SECONDS, false
  for _, pattern in ipairs(list and list.patterns or {}) do
    accounts = accounts or {}
    local account = accounts[pattern.namespace] or { regex_limit = left / 2 }
    accounts[pattern.namespace] = account
    if not account.failed then
      local before = account.regex_seconds or 0
      local found, err = timed_regex.find(account, name, pattern.pattern, pattern.options)
      local host = found and get(pattern.host)
      left = left - ((account.regex_seconds or 0) - before)
      if host then -- the server block of a wildcard takes one label only, and its raw snippets may be what guards it
        return host.server and closed(host.name, 503) or host
      elseif err then
        account.failed, failed = true, true
        excess.note("regex_time", pattern.namespace)
      end
    end
  end
  return nil, failed
end

--- Returns the name in a handshake in the form that NGINX gives a Host header, or nil if it has none.
---@param sni string?
---@return string?
function _M.from_sni(sni)
  -- NGINX refuses a space in Host, but not here, where it would name the host of another listener.
  return sni and not find(sni, " ", 1, true) and sub(sni, 1, byte(sni, -1) == DOT and -2 or -1):lower() or nil
end

--- Returns the host of an Ingress that has this very name, if any.
---@param name string in lower case, with no spaces
---@return table?
function _M.exact(name)
  -- Patterns are stored under names that start so.
  return byte(name) ~= STAR and byte(name) ~= TILDE and by_name(name) or nil
end

--- Returns the wildcard host of an Ingress that stands for a name's first label, if any.
---@param name string
---@return table?
function _M.wildcard(name)
  local _, dot = find(name, _M.FIRST_LABEL)
  return dot and by_name("*" .. sub(name, dot))
end

--- Returns the host that Ingresses define for a name, if any.
---@param name string in lower case, with no spaces
---@return table? host, boolean? unknown whether a regex failed that might have matched
function _M.named(name)
  local host = _M.exact(name) or _M.wildcard(name)
  if host then
    return host
  end
  return _M.by_pattern(name)
end

--- Returns the host of Ingresses for the names that have none.
---@return table
function _M.default()
  return get("_") or closed("_", 503)
end

return _M
