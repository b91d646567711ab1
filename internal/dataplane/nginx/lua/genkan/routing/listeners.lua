-- Finds the host for a name on a Gateway's listener. On the HTTP and HTTPS ports, the hosts of Ingresses compete for it.
local hosts = require("genkan.routing.hosts")
local store = require("genkan.store")

local byte, find, max, sub = string.byte, string.find, math.max, string.sub

local STAR = byte("*")
local MAX_NAME_LENGTH = 253
-- Clients can make up any number of names for a wildcard or a default host.
local MAX_INEXACT_NAMES = 4000

-- How well a listener's host fits a name.
local EXACT, ONE_LABEL, LOOSELY = 1, 2, 3

---@class Listener
---@field prefix string what the stored names of its hosts start with
---@field shared boolean? set for the two that share a port with Ingresses
---@field publicPort string?
---@field since number?

---@class Match
---@field host table serves the name's requests
---@field tls table has the name's certificate and scope
---@field unnamed boolean? set if nothing defines the name
---@field loose boolean? set if the name is not the host's own, nor one label below its wildcard
---@field unknown boolean? set if a regex failed that might have matched
---@field catch_all boolean? set if a listener's host stands in for the default host of Ingresses

local NOT_FOUND = hosts.closed("_", 404)

local _M = {
  ---@type Listener
  HTTP = { prefix = "http ", shared = true },
  ---@type Listener
  HTTPS = { prefix = "https ", shared = true },
}

-- Returns the most specific wildcard over a name, or else the listener's default host. Only a host that passes the test counts.
local function above(prefix, name, from, passes)
  local dot = find(name, ".", max(from, #name - MAX_NAME_LENGTH), true)
  while dot do
    local host = hosts.stored(prefix .. "*" .. sub(name, dot))
    if host and passes(host) and (not host.oneLabel or dot == select(2, find(name, hosts.FIRST_LABEL))) then
      return host, dot
    end
    dot = find(name, ".", dot + 1, true)
  end
  local host = hosts.stored(prefix .. "_")
  return host and passes(host) and host or nil
end

local function always()
  return true
end

local function on_listener(prefix, name)
  local host = name ~= "_" and byte(name) ~= STAR and hosts.stored(prefix .. name) -- a client may send a star too
  if host then
    return host, EXACT
  end
  local wildcard, dot = above(prefix, name, 2, always)
  return wildcard, dot and dot == find(name, ".", 1, true) and ONE_LABEL or LOOSELY
end

-- While a name changes hands and NGINX reloads, what stands in for the Ingress's host yields to the route's.
local function winner(of_ingress, of_route)
  if of_ingress and not (of_ingress.stand_in and of_route) then
    return of_ingress
  end
  return of_route
end

local function on_shared_port(prefix, name)
  local own, fit = on_listener(prefix, name)
  local serving = own and not own.vacant and own or nil
  local exact = winner(name ~= "_" and hosts.exact(name), fit == EXACT and serving)
  local host = exact or winner(hosts.wildcard(name), fit == ONE_LABEL and serving)
  local unknown
  if not host then
    host, unknown = hosts.by_pattern(name)
  end
  if host then
    return { host = host, tls = host }, exact
  elseif serving and not unknown then
    return { host = serving, tls = serving, loose = true, catch_all = serving.name == prefix .. "_" or nil }
  end
  host = hosts.default()
  return { host = host, tls = own or host, unnamed = not own, loose = true, unknown = unknown }
end

local function on_own_port(prefix, name)
  local host, fit = on_listener(prefix, name)
  return { host = host or NOT_FOUND, tls = host or NOT_FOUND, unnamed = not host }, fit == EXACT
end

-- The matches of one version of the model, by prefix and name.
local version, matches, inexact = nil, {}, 0

local function forget()
  version, matches, inexact = store.version(), {}, 0
end

local function search(listener, name)
  local prefix = listener.prefix
  local match, is_exact = (listener.shared and on_shared_port or on_own_port)(prefix, name)
  if store.sync() then -- the name may have changed hands between two reads
    forget()
    return search(listener, name)
  end
  if not match.unknown and (is_exact or inexact < MAX_INEXACT_NAMES and #name <= MAX_NAME_LENGTH) then
    inexact = inexact + (is_exact and 0 or 1)
    matches[prefix] = matches[prefix] or {}
    matches[prefix][name] = match
  end
  return match
end

--- Returns what serves a name.
---@param listener Listener
---@param name string in lower case, with no spaces
---@return Match
function _M.match(listener, name)
  if version ~= store.version() then
    forget()
  end
  local known = matches[listener.prefix]
  return known and known[name] or search(listener, name)
end

--- Is match for the name in a handshake, which NGINX does not check.
---@param listener Listener
---@param sni string?
---@return Match
function _M.for_sni(listener, sni)
  return _M.match(listener, hosts.from_sni(sni) or "_")
end

--- Returns the next less specific host of a host's scope, if any.
---@param host table
---@return table?
function _M.less_specific(host)
  if host.searched_at ~= store.version() then
    local prefix, name = host.name:match("^(%S+ )(.*)$")
    host.searched_at = store.version()
    host.less_specific = name ~= "_" and above(prefix, name, byte(name) == STAR and 3 or 2, function(other)
      return other.scope == host.scope
    end) or nil
  end
  return host.less_specific
end

return _M
