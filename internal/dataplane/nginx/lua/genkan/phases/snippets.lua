-- Keeps Genkan's say in a server block that has raw directives. NGINX would choose
-- among its locations knowing neither the host's checks nor all of its paths.
local admit = require("genkan.routing.admit")
local client_auth = require("genkan.filters.client_auth")
local dispatch = require("genkan.phases.dispatch")
local headers = require("genkan.request.headers")
local request = require("genkan.request")
local router = require("genkan.routing.router")
local subrequest = require("genkan.request.subrequest")

local var = ngx.var

local _M = {}

--- Runs before the server's snippet.
---@param host_name string? the host whose block this is, which also serves the names that its snippet adds
---@return string path if the host refuses the request, or else ""
function _M.screen(host_name)
  local state = request.current()
  if ngx.is_subrequest then
    if state then
      subrequest.save_variables(state)
    end
    return ""
  elseif not state then
    state = request.begin()
    state.native, state.first_uri, state.first_args = true, var.uri, var.args
    admit.begin(state, host_name)
    request.detach(state)
  elseif state.route then -- after X-Accel-Redirect or an error page
    headers.forget(state)
  end
  local screen = state.host.screen
  local refused = state.host_unknown or state.settings.blocks and admit.blocked(state)
    or screen and (screen.closed or screen.clientAuth and client_auth.request(state, screen.clientAuth))
  return refused and var.uri or ""
end

-- Returns a router that chooses as NGINX does: among the routes that have a location in nginx.conf.
local function router_of_nginx(host)
  if not host.nginx_router then
    local routes = {}
    for _, route in ipairs(host.routes) do
      if route.action == "native" or route.location then
        local regex = route.regex
        host.has_locations = host.has_locations or route.location ~= nil
        routes[#routes + 1] = {
          route = route, exact = route.exact, prefix = route.prefix, final = route.final,
          regex = regex and { pattern = regex.pattern, literal = regex.literal, caseSensitive = regex.caseSensitive },
        }
      end
    end
    host.nginx_router = router.new(routes)
  end
  return host.nginx_router
end

--- Runs after the server's snippet.
---@return string path if one of the server's locations would take what belongs to another route, or else ""
function _M.contest()
  local state = request.current()
  local uri = var.uri
  if not state or uri:sub(1, 1) ~= "/" then -- the subrequest of mirror-target has no route
    return ""
  end
  local host = state.host
  local chosen = router.match(router_of_nginx(host), uri, state)
  if not chosen then -- NGINX would still redirect /docs to a location /docs/
    return host.has_locations and uri or ""
  end
  local winner = router.match(host.router, uri, state)
  local nested = winner and winner.action == "nested" and winner.location
  local redirects_root = uri == "/" and host.has_locations and host.screen and host.screen.script
  if winner ~= chosen.route and not nested or redirects_root then
    return uri
  end
  -- NGINX refuses a body that is too long before anything runs in the location, and that answer is the route's too.
  if winner.location and not state.route and not state.parent and var.content_length then
    dispatch.route(state)
  end
  return ""
end

--- Runs first in a route's own location, so that its snippet finds the route's variables.
---@param location string the ID of that location
---@return string path if it belongs to another route, or else ""
function _M.locate(location)
  local state = request.current()
  if state.route or state.parent then
    headers.forget(state)
  end
  if dispatch.route(state) or state.route.location ~= location then
    return var.uri
  end
  dispatch.prepare_location(state)
  state.hop = location
  return ""
end

--- Runs first in a snippet's named location, which must not pass on what was meant for a route's backend.
---@return string
function _M.leave()
  local state = request.current()
  if state then
    headers.restore(state)
  end
  return ""
end

--- Serves a request that one of the others took away from NGINX.
function _M.reclaim()
  local path, state = var.genkan_reclaimed, request.current()
  if not state or not path or path == "" then
    return ngx.exit(ngx.HTTP_NOT_FOUND)
  end
  ngx.req.set_uri(path, false, true)
  state.reclaimed, state.normalised = true, true
  return dispatch.enter()
end

return _M
