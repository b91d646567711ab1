-- Finds the host for a name, decoded and ready to serve.
local boot = require("genkan.boot")
local excess = require("genkan.quotas.excess")
local policy = require("genkan.routing.policy")
local regex_cache = require("genkan.routing.regex_cache")
local router = require("genkan.routing.router")
local store = require("genkan.store")
local timed_regex = require("genkan.routing.timed_regex")
local values = require("genkan.store.values")
local weights = require("genkan.routing.weights")

local byte, find, sub = string.byte, string.find, string.sub

local STAR, TILDE = byte("*"), byte("~")

local _M = {}

local function link(routes, policies)
  for _, route in ipairs(routes) do
    if route.location and boot.locations[route.location] == false then -- the template has named locations only
      route.location = nil
    end
    weights.prepare(route)
    route.policy = policies[route.policy]
    for _, variant in ipairs(route.split or {}) do
      variant.policy = policies[variant.policy]
    end
    link(route.nested or {}, policies)
  end
end

local function servable(host, previous)
  if host.server and not boot.servers[host.name] then -- its raw snippet may be what guards it
    return false
  end
  for _, route in ipairs(previous and host.server and host.routes or {}) do
    if route.location and boot.locations[route.location] == nil then
      return false
    end
  end
  local known = boot.servers[host.name] or boot.profiles
  for _, config in ipairs(host.policies or {}) do
    if not known[config.profile] then
      return false
    end
  end
  return true
end

local get, prepare

local function closed(name, status)
  return prepare({ name = name, policy = { closed = status } })
end

function prepare(host, previous)
  -- A worker from before a reload lacks the new profiles, and keeps the routes that it had.
  if not servable(host, previous) then
    return previous or closed(host.name, 503)
  end
  -- A value is gone if the host changed just now, and then the newer host names another.
  if not values.load(host.values) then
    return store.sync() and get(host.name) or closed(host.name, 503)
  end
  for _, pattern in ipairs(host.patterns or {}) do
    pattern.pattern, pattern.options = pattern.regex, "jo"
    regex_cache.hold(pattern)
  end
  for _, config in ipairs(host.policies or {}) do
    policy.prepare_for_route(config)
  end
  host.routes = host.routes or {}
  link(host.routes, host.policies)
  host.router = router.new(host.routes)
  if host.policy then
    policy.prepare_for_host(host.policy)
  end
  return host
end

get = store.reader("hosts", prepare)

-- The locations of a deleted host's raw snippet stay until the reload, and must not lose the host's checks.
local function by_name(name)
  return get(name) or boot.servers[name] and closed(name, 404)
end

--- Returns a host by the name in its rule, which may be a wildcard.
---@type fun(name: string): table?
_M.get = by_name

-- A namespace may spend half of the time that is left, so slow regexes keep no other's from being tried.
local function by_pattern(name, listener)
  local list, accounts, left, failed = get(listener .. "~"), nil, timed_regex.SECONDS, false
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

--- Returns the host that is defined for a name, if any.
---@param name string in lower case, with no spaces
---@param listener string? what the names of its hosts start with, unless it is the default one
---@return table? host, boolean? unknown whether a regex failed that might have matched
function _M.named(name, listener)
  -- Patterns are stored under names that start so.
  local host = byte(name) ~= STAR and byte(name) ~= TILDE and by_name(listener and listener .. name or name)
  if host then
    return host
  end
  listener = listener or ""
  local _, dot = find(name, "^[%w_-]+%.")
  host = dot and by_name(listener .. "*" .. sub(name, dot))
  if host then
    return host
  end
  return by_pattern(name, listener)
end

local NOT_FOUND = closed("_", 404)

--- Returns the host for the names that have none.
---@param listener string? as for named
---@return table
function _M.default(listener)
  if listener then
    return get(listener .. "_") or NOT_FOUND
  end
  return get("_") or closed("_", 503)
end

return _M
