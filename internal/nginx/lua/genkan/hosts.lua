-- Finds the host for a name, decoded and ready to serve.
local boot = require("genkan.boot")
local policy = require("genkan.policy")
local router = require("genkan.router")
local store = require("genkan.store")

local find, sub = string.find, string.sub

local _M = {}

local function link(routes, policies)
  for _, route in ipairs(routes) do
    route.policy = policies[route.policy]
    link(route.nested or {}, policies)
  end
end

local function servable(host)
  local known = boot.servers[host.name] or boot.profiles
  for _, config in ipairs(host.policies or {}) do
    if not known[config.profile] then
      return false
    end
  end
  return true
end

local function prepare(host, previous)
  -- A worker from before a reload lacks the new profiles, and keeps the routes that it had.
  if not servable(host) then
    return previous or prepare({ name = host.name, screen = { closed = 503 } })
  end
  for _, config in ipairs(host.policies or {}) do
    policy.prepare(config)
  end
  host.routes = host.routes or {}
  link(host.routes, host.policies)
  host.router, host.policies = router.new(host.routes), nil
  if host.screen then
    policy.prepare_screen(host.screen)
  end
  return host
end

local get = store.reader("hosts", prepare)

local function by_pattern(name)
  local list = get("~")
  for _, pattern in ipairs(list and list.patterns or {}) do
    local host = ngx.re.find(name, pattern.regex, "jo") and get(pattern.host)
    if host then
      return host
    end
  end
end

--- Returns the host that an Ingress defines for a name, if any.
---@param name string in lower case
---@return table?
function _M.named(name)
  local host = name ~= "~" and get(name)
  if host then
    return host
  end
  local dot = find(name, ".", 2, true)
  return dot and get("*" .. sub(name, dot)) or by_pattern(name)
end

--- Returns the host for the names that no Ingress defines.
---@return table
function _M.default()
  return get("_") or prepare({ name = "_", screen = { closed = 503 } })
end

return _M
