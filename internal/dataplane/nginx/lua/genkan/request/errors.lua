-- Catches the statuses of a route's own custom-http-errors, which nginx.conf does not know. Each source of an error has its way:
--
-- * Lua's own answers go straight to the error page.
-- * NGINX's own few errors are caught in every route's location, and made again if the route does not list them.
-- * A backend's response is caught in the header filter. NGINX closes an HTTP/1 client's connection after
--   that, so the usual statuses are left to a location in which NGINX intercepts them by itself.
local boot = require("genkan.boot")
local request = require("genkan.request")

---@class (partial) State
---@field interceptor { codes: integer[], location: string }? the location that the request is in, if it is one of those

-- As in ownErrors in Go. The location must catch those that the route lists, as the header filter cannot.
local OWN_ERRORS = { 500, 502, 504 }
-- NGINX has no page for these, and ends the request.
local UNCAUGHT = { [408] = true, [444] = true }
-- After these NGINX closes the connection, rather than read the rest of a body.
local CLOSING = { [400] = true, [413] = true, [414] = true, [500] = true, [501] = true }

local _M = {}

local function set_of(list)
  local set = {}
  for _, code in ipairs(list) do
    set[code] = true
  end
  return set
end

local function fits(interceptor, wanted)
  for _, code in ipairs(interceptor.codes) do
    if not wanted[code] then
      return false
    end
  end
  local caught = set_of(interceptor.codes)
  for _, code in ipairs(OWN_ERRORS) do
    if wanted[code] and not caught[code] then
      return false
    end
  end
  return true
end

--- Prepares a policy's error pages in place, and returns them.
---@param config table
---@param policy table
---@return table
function _M.prepare(config, policy)
  config.listed, config.intercepted = set_of(config.codes), config.intercepted and set_of(config.intercepted)
  for _, interceptor in ipairs(config.intercepted and policy.profile == boot.entry and boot.interceptors or {}) do
    if fits(interceptor, config.intercepted) then
      config.interceptor = interceptor
      break
    end
  end
  return config
end

--- Returns the location for a request on a route with error pages.
---@param state State
---@param usual string the location of its profile
---@return string
function _M.location(state, usual)
  local policy = state.policy
  local in_default_server = not state.host.server and not state.server_host
  state.interceptor = in_default_server and usual == policy.location and policy.errors.interceptor or nil
  return state.interceptor and state.interceptor.location or usual
end

--- Reports whether an answer of Lua's own, with no body, must be given to `raise`.
---@param state State
---@param status integer
---@return boolean?
function _M.catches(state, status)
  local config = state.policy.errors
  return config and config.inLua and config.listed[status] and boot.catchesInLua
    and not UNCAUGHT[status] and not state.failed_with and not state.signing_in
end

--- Goes on to the error page for a status.
---@param state State
---@param status integer
function _M.raise(state, status)
  state.failed_with = status
  return request.exec(state, (CLOSING[status] or state.intercepted) and "@genkan_error_and_close" or "@genkan_error")
end

--- In the header filter, drops the backend's response and leads to an error page, which must call `raise`.
---@param state State
---@param status integer
function _M.intercept(state, status)
  state.failed_with, state.intercepted = status, { challenges = status == 401 and ngx.header["WWW-Authenticate"] }
  if not boot.catchesInLua then -- only the proxy was given --template, and NGINX's own page must do
    return ngx.exit(status)
  end
  return ngx.exit(state.interceptor and state.interceptor.codes[1] or ngx.HTTP_BAD_GATEWAY) -- any that the location catches
end

return _M
