-- Takes a request from the entry location to its backend, or to its answer.
local admit = require("genkan.routing.admit")
local answer = require("genkan.request.answer")
local backends = require("genkan.balancer.backends")
local boot = require("genkan.boot")
local cors = require("genkan.filters.cors")
local excess = require("genkan.quotas.excess")
local headers = require("genkan.request.headers")
local maps = require("genkan.ffi.maps")
local policies = require("genkan.routing.policy")
local request = require("genkan.request")
local router = require("genkan.routing.router")
local script = require("genkan.filters.script")
local store = require("genkan.store")
local subrequest = require("genkan.request.subrequest")
local template = require("genkan.request.template")
local tls = require("genkan.tls")
local vars = require("genkan.ffi.vars")

local is_internal = ngx.req.is_internal
local var = ngx.var

local MAX_REROUTES = 10
local PUSH_SECONDS, PUSH_POLL_SECONDS = 2, 0.01

local _M = {}

-- The policies of answers that come before any route. A blocked address must reach no backend, not even for an error page.
local NOBODY, BLOCKED_ADDRESS = { globalErrors = true }, {}
policies.prepare_screen(NOBODY)
policies.prepare_screen(BLOCKED_ADDRESS)

-- Answers that come before a route's own location go through one that only answers.
local function answer_later(state, status, location, body)
  state.policy = state.policy or NOBODY
  state.answer = { status, location, body }
  return request.hop(state, "@genkan_answer")
end

-- Sets the variables that nginx.conf reads, and only those.
local function label(state, route, policy, backend)
  local reads = boot.reads
  state.label = route.service and backend and backend.label or "upstream-default-backend"
  vars.lend("proxy_upstream_name", state.label, #state.label)
  if reads.route then
    var.namespace, var.ingress_name = policy.namespace or "", policy.ingress or ""
    var.service_name, var.service_port, var.location_path = route.service or "", route.port or "", route.path or ""
  end
  if reads.escaped_request_uri then
    var.escaped_request_uri = ngx.escape_uri(var.request_uri)
  end
end

--- Chooses the route for the request's current path.
---@param state State
---@return integer? status if there is none to go on with
function _M.route(state)
  local uri = vars.get("uri")
  local route, err = router.match(state.host.router, uri, state)
  local backend = route and route.backend and backends.get(route.backend)
  -- The backend is gone if the host changed just now, and then the newer host names another.
  if route and route.backend and not backend and store.sync() then
    admit.find_host(state)
    return _M.route(state)
  end
  if err then
    ngx.log(ngx.ERR, "the regex path ", route.path, " of ", state.host.name, " failed: ", err)
    excess.note("regex_time", route.policy.namespace)
    return 503
  elseif state.host_unknown and not (route and route.action == "health") then
    return 503
  elseif not route then
    return 404
  end
  state.uri, state.route, state.policy, state.backend = uri, route, route.policy, backend
  if route.regex then
    state.captures = nil
  end
  label(state, route, route.policy, backend)
end

--- Sets what ModSecurity and raw directives read in the route's location, before Lua runs there.
---@param state State
function _M.prepare_location(state)
  local policy = state.policy
  if policy.wafName then
    var.genkan_waf_name = policy.wafName(state)
  end
  if policy.native or state.native then
    local _ = var.best_http_host -- read now, it keeps the client's own Host whatever more_set_input_headers does
    var.genkan_preflight = policy.cors and cors.is_preflight(policy.cors) and "1" or ""
  end
end

-- A reload that replaces a host's own locations is followed by the routes that name the new ones.
local function await_newer_host(state)
  local stale = state.host
  for _ = 1, PUSH_SECONDS / PUSH_POLL_SECONDS do
    ngx.sleep(PUSH_POLL_SECONDS)
    store.sync()
    admit.find_host(state)
    if state.host ~= stale then
      return true
    end
  end
end

-- NGINX finds a route's own location by the path. Where it has just chosen another, it would do so again.
local function jump_to_location(state)
  local found = not state.reclaimed
  if not boot.locations[state.route.location:match("^%w+")] then
    found = await_newer_host(state) and not _M.screen(state)
  end
  if not found then
    state.policy = NOBODY
    return answer_later(state, 503)
  end
  state.reclaimed = nil
  request.keep(state)
  return ngx.req.set_uri(var.uri, true, true)
end

local function hop_to_route(state)
  if state.route.location then
    return jump_to_location(state)
  end
  _M.prepare_location(state)
  return request.hop(state, state.policy.location)
end

local function reroute(state)
  state.reroutes, state.reclaimed = (state.reroutes or 0) + 1, nil
  local status = state.reroutes > MAX_REROUTES and 500 or _M.route(state)
  if status then
    return answer_later(state, status)
  end
  return hop_to_route(state)
end

-- A body of unknown length is read in a location whose own limit is the next tier up, and then measured.
local function body_location(limit)
  for _, tier in ipairs(boot.bodyTiers) do
    if tier >= limit then
      return "@genkan_body_" .. ("%d"):format(tier)
    end
  end
  return "@genkan_body_0"
end

-- NGINX sends the path as the client wrote it, %2F and all, only if nothing has rewritten it. Reclaiming a request has.
local function restore_request_target(state)
  local target, written = var.genkan_target, var.request_uri
  local unchanged = not state.rewritten and var.uri == state.first_uri and var.args == state.first_args
  if unchanged and written:sub(1, 1) == "/" and target:find("^https?://[^/]+$") then
    var.genkan_target = target .. written
  end
end

local function conclude(state, status, location, body)
  if status == script.REROUTE then
    return reroute(state)
  elseif status == "@genkan_status" then
    return request.hop(state, status)
  end
  local sign_in = status == 401 and not body and answer.sign_in(state)
  if sign_in then
    return answer_later(state, 302, sign_in)
  elseif status or template.overflowed(state) then
    return answer.send(state, status, location, body)
  elseif state.normalised then
    restore_request_target(state)
  end
  if state.unmeasured then
    return request.hop(state, body_location(state.policy.maxBody))
  elseif not state.policy.native and not state.host.server then -- else raw directives may yet change the request
    maps.settle()
  end
end

local function serve(state)
  return conclude(state, state.policy.run(state, state.policy))
end

-- Where raw directives find the client's address or limit requests, the checks wait for NGINX's access phase.
local function serve_in_phases(state)
  local status, location, body = policies.run_part(state, state.policy, policies.REWRITE)
  if status then
    return conclude(state, status, location, body)
  end
  state.pending_access = true
end

--- Runs the checks that come before a route is chosen.
---@param state State
---@return integer? status, string? location, string? body
function _M.screen(state)
  local blocked = state.settings.blocks and admit.blocked(state)
  if blocked then
    state.policy = blocked == "address" and BLOCKED_ADDRESS or NOBODY
    return 403
  end
  local screen = state.host.screen
  if screen and not state.parent then
    state.policy = screen
    local status, location, body = screen.run(state, screen)
    if status and status ~= script.REROUTE then
      return status, location, body
    end
    state.response = nil
  end
end

--- The entry location's rewrite phase.
function _M.enter()
  -- A request comes back here after X-Accel-Redirect, or a raw snippet's rewrite, error page or subrequest.
  local again = is_internal()
  local state = (again or boot.hasServerSnippets) and request.current()
  if not state then
    state = request.begin()
    admit.begin(state)
    if again and ngx.is_subrequest then -- of a request that has kept no state
      request.detach(state)
      state = request.current()
    end
  end
  if state.parent then
    subrequest.save_variables(state)
    headers.forget(state)
  elseif state.route then
    headers.forget(state)
  end

  local status, location, body = _M.screen(state)
  status = status or _M.route(state)
  if status then
    return answer_later(state, status, location, body)
  end
  local settings = state.settings
  if again or not state.policy.inline or state.host.server or settings.responseHeaders or state.route.canaries then
    return hop_to_route(state)
  end
  if settings.hsts and tls.is_on() then
    vars.lend("genkan_hsts", settings.hsts, #settings.hsts)
  end
  return serve(state)
end

--- The rewrite phase of the named locations.
function _M.resume()
  local state = request.arrive()
  if not state then
    return ngx.exit(ngx.HTTP_NOT_FOUND)
  end
  local pending, through = state.answer, state.through
  state.answer, state.through = nil, nil
  if pending then
    return answer.send(state, pending[1], pending[2], pending[3])
  elseif through then
    return
  end
  state.reclaimed = nil
  if state.parent then
    return conclude(state, policies.run_part(state, state.policy, policies.SUBREQUEST))
  elseif boot.reads.genkan_in_phases and var.genkan_in_phases == state.policy.profile then
    return serve_in_phases(state)
  end
  return serve(state)
end

--- The access phase of the locations that set $genkan_in_phases.
function _M.access()
  local state = request.current()
  if state and state.pending_access then
    state.pending_access = nil
    return conclude(state, policies.run_part(state, state.policy, policies.ACCESS))
  end
end

--- The rewrite phase of the locations that read a body of unknown length.
function _M.measure_body()
  local state = request.arrive()
  if not state then
    return ngx.exit(ngx.HTTP_NOT_FOUND)
  end
  ngx.req.read_body()
  state.unmeasured, state.through = nil, true
  if (vars.body_length() or 0) > state.policy.maxBody then
    state.answer = { 413 }
  end
  return hop_to_route(state)
end

return _M
