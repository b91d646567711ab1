-- Keeps a client on its endpoint with a cookie. The cookie is KEY|BACKEND, in the
-- form that ingress-nginx gives it, so sessions outlive a migration.
local ejection = require("genkan.balancer.ejection")
local ring = require("genkan.balancer.ring")
local round_robin = require("genkan.balancer.round_robin")

local md5, var = ngx.md5, ngx.var

-- The browsers that drop a cookie with SameSite=None, or take it for Strict.
local OLD_BROWSERS = [[Chrom(?:e|ium)/(?:5[1-9]|6[0-6])\.|\(iP.+; CPU .*OS 12[_ ]|]]
  .. [[\(Macintosh;.*Mac OS X 10_14.*Version/.*Safari|UCBrowser/(?:\d|1[01]|12\.(?:\d|1[0-2]))\.]]

local MAX_KEYS_TRIED = 50

---@type Picker
local _M = { description = "sticky sessions" }

local function mark_of(backend)
  backend.mark = backend.mark or md5(md5(backend.label) .. backend.label)
  return backend.mark
end

-- A session with a lifetime ends in the time at which it expires.
local function read_session(config)
  local text = var["cookie_" .. config.name]
  if config.inHeader then
    text = rawget(ngx.req.get_headers(0), config.name:lower())
  end
  local key, mark, expiry = (type(text) == "string" and text or ""):match("^([^|]+)|([^|]*)|?(%d*)$")
  if key and (not config.lifetime or (tonumber(expiry) or 0) > ngx.time()) then
    return key, mark
  end
end

-- Where another Ingress of the Service decides the cookie's name, a session may still have the route's own.
local function read_cookie(config)
  if config.inHeader or config.lifetime then
    return read_session(config)
  end
  return (var["cookie_" .. config.name] or config.own_name and var["cookie_" .. config.own_name] or ""):match("^([^|]+)|?(.*)$")
end

--- Reports whether the request has a session.
---@param config table
---@return boolean
function _M.has_cookie(config)
  return read_cookie(config) ~= nil
end

--- Reports whether the request's cookie ties it to this backend.
---@param backend table
---@param config table
---@return boolean
function _M.belongs(backend, config)
  local _, mark = read_cookie(config)
  return mark == mark_of(backend)
end

local function key_of(backend, endpoint)
  return md5(backend.label .. endpoint.address .. ":" .. endpoint.port)
end

local function named_by(backend, key, drain)
  if not backend.by_key then
    backend.by_key = {}
    for _, endpoint in ipairs(backend.draining or {}) do
      backend.by_key[key_of(backend, endpoint)], endpoint.terminating = endpoint, true
    end
    for _, endpoint in ipairs(backend.endpoints) do
      backend.by_key[key_of(backend, endpoint)] = endpoint
    end
  end
  local endpoint = backend.by_key[key]
  return endpoint and (drain or not endpoint.terminating) and endpoint or nil
end

-- A key on the ring lets new pods take sessions over; a key that names its pod does not.
local function choose(backend, usable, names_pod)
  if not names_pod then
    for _ = 1, MAX_KEYS_TRIED do
      local key = ("%d.%d"):format(ngx.time(), math.random(0x7fffffff))
      local endpoint = ring.find(ring.of(backend), backend.endpoints, key)
      if not usable or usable(endpoint) then
        return endpoint, key
      end
    end
  end
  local endpoint = round_robin.pick(backend, usable)
  return endpoint, endpoint and key_of(backend, endpoint)
end

local function cookie(state, config, value)
  value = config.lifetime and ("%s|%d"):format(value, math.ceil(ngx.now() + config.lifetime)) or value
  if config.inHeader then
    state.session_header = config.name
    return value
  end
  local parts = { config.name .. "=" .. value }
  parts[#parts + 1] = config.expires and "Expires=" .. ngx.cookie_time(ngx.time() + config.expires)
  parts[#parts + 1] = config.maxAge and ("Max-Age=%d"):format(config.maxAge)
  parts[#parts + 1] = config.domain and "Domain=" .. config.domain
  parts[#parts + 1] = "Path=" .. (config.path or state.route.path:match("^[^;%c]*"))
  parts[#parts + 1] = (config.secure or var.https == "on") and "Secure" or nil
  parts[#parts + 1] = "HttpOnly"
  local spared = config.spareOldBrowsers and config.sameSite == "None"
    and ngx.re.find(var.http_user_agent or "", OLD_BROWSERS, "jo")
  parts[#parts + 1] = config.sameSite and not spared and "SameSite=" .. config.sameSite or nil
  return table.concat(parts, "; ")
end

-- One failed attempt moves a session only if the route asks for that; a resting pod always loses it.
local function keeps_session(backend, endpoint, usable, balancing)
  if not usable or usable(endpoint) then
    return true
  end
  return not balancing.sticky.changeOnFailure and not (balancing.eject and ejection.resting(backend, endpoint))
end

function _M.pick(backend, usable, state)
  local config = state.balancing.sticky
  local key = read_cookie(config)
  local named = key and named_by(backend, key, config.drain)
  local endpoint = named or key and not config.persistent and ring.find(ring.of(backend), backend.endpoints, key)
  if not endpoint or not keeps_session(backend, endpoint, usable, state.balancing) then
    endpoint, key = choose(backend, usable, config.persistent or config.drain)
  elseif config.drain and not named then -- the ring will forget the pod as it terminates
    key = key_of(backend, endpoint)
  else
    state.cookie = nil
    return endpoint
  end
  if endpoint and not config.silent then
    state.cookie = cookie(state, config, key .. "|" .. mark_of(backend))
  end
  return endpoint
end

return _M
