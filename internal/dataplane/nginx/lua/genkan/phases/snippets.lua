-- The hooks in a server block that has raw directives. There NGINX chooses a location itself, knowing
-- neither the host's policy nor all of its paths, so Lua checks the choice and may take the request back.
-- A hook that returns a non-empty string has nginx.conf send the request to take_back.
local block_lists = require("genkan.routing.block_lists")
local dispatch = require("genkan.phases.dispatch")
local headers = require("genkan.request.headers")
local lookup = require("genkan.routing.lookup")
local policies = require("genkan.routing.policy")
local request = require("genkan.request")
local router = require("genkan.routing.router")
local subrequest = require("genkan.request.subrequest")

local var = ngx.var

---@class (partial) State
---@field path_to_route string? the path of a request that is on its way to take_back

local _M = {}

local function take_back_if(condition, state)
  state.path_to_route = condition and var.uri or nil
  return condition and "1" or ""
end

local function run_guard(filter, state, config)
  return filter.guards_snippet and filter.request(state, config)
end

--- Runs before the server's snippet, and takes back a request that the host refuses.
---@param host_name string? the host whose block this is, which also serves the names that its snippet adds
---@return string
function _M.before_server_snippet(host_name)
  local state = request.current()
  if ngx.is_subrequest then
    if state then
      subrequest.save_variables(state)
    end
    return ""
  elseif not state then
    state = request.begin()
    state.raw_server, state.first_uri, state.first_args = true, var.uri, var.args
    lookup.begin(state, host_name)
    request.detach(state)
  elseif state.route then -- after X-Accel-Redirect or an error page
    headers.forget(state)
  end
  local policy = state.host.policy
  local refused = state.host_unknown or state.misdirected or block_lists.check(state.settings)
    or policy and policies.run_with(state, policy, run_guard)
  return take_back_if(refused, state)
end

-- Returns a router that chooses as NGINX does: among the routes that have a location in nginx.conf.
local function router_of_nginx(host)
  if not host.nginx_router then
    local routes = {}
    for _, route in ipairs(host.routes) do
      if route.action == "native" or route.location then
        host.has_locations = host.has_locations or route.location ~= nil
        local match = router.match_of(route)
        routes[#routes + 1], match.route = match, route
      end
    end
    host.nginx_router = router.new(routes)
  end
  return host.nginx_router
end

--- Runs after the server's snippet, and takes back a request that NGINX would give to the location of another route.
---@return string
function _M.after_server_snippet()
  local state = request.current()
  local uri = var.uri
  if not state or uri:sub(1, 1) ~= "/" then -- the subrequest of mirror-target has no route
    return ""
  end
  local host = state.host
  if host.scope and state.server_host then -- a route has taken the name over from an Ingress, whose locations are not for it
    return take_back_if(true, state)
  end
  local chosen = router.match(router_of_nginx(host), uri, state)
  if not chosen then -- NGINX would still redirect /docs to a location /docs/
    return take_back_if(host.has_locations, state)
  end
  local winner = router.match(host, uri, state)
  local nested = winner and winner.action == "nested" and winner.location
  local redirects_root = uri == "/" and host.has_locations and host.policy and host.policy.script
  if winner ~= chosen.route and not nested or redirects_root then
    return take_back_if(true, state)
  end
  -- NGINX refuses a body that is too long before anything runs in the location, and that answer is the route's too.
  if winner.location and not state.route and not state.parent and var.content_length then
    lookup.find_route(state)
  end
  return ""
end

--- Runs first in a route's own location, so that its snippet finds the route's variables.
--- It takes back a request that belongs to another route.
---@param location string the ID of that location
---@return string
function _M.confirm_location(location)
  local state = request.current()
  if state.route or state.parent then
    headers.forget(state)
  end
  if lookup.find_route(state) or state.route.location ~= location then
    return take_back_if(true, state)
  end
  dispatch.prepare_location(state)
  state.next_location = location
  return ""
end

--- Runs first in a snippet's named location, which must not pass on what was meant for a route's backend.
---@return string
function _M.restore_headers()
  local state = request.current()
  if state then
    headers.restore(state)
  end
  return ""
end

--- Routes a request that one of the hooks above took back from NGINX.
function _M.take_back()
  local state = request.current()
  if not state or not state.path_to_route then
    return ngx.exit(ngx.HTTP_NOT_FOUND)
  end
  ngx.req.set_uri(state.path_to_route, false, true)
  state.path_to_route, state.wrong_location, state.taken_back = nil, true, true
  return dispatch.enter()
end

return _M
