-- The rewrite and access phases: they drive a client's request through the pipeline, from
-- the entry location to the location of its route, and so to its backend or its answer.
local answer = require("genkan.request.answer")
local attempts = require("genkan.balancer.attempts")
local boot = require("genkan.boot")
local errors = require("genkan.request.errors")
local headers = require("genkan.request.headers")
local http3 = require("genkan.http3")
local lookup = require("genkan.routing.lookup")
local pipeline = require("genkan.routing.pipeline")
local policies = require("genkan.routing.policy")
local request = require("genkan.request")
local store = require("genkan.store")
local subrequest = require("genkan.request.subrequest")
local template = require("genkan.request.template")
local traces = require("genkan.traces")
local vars = require("genkan.ffi.vars")

local begin_request, is_tls, begin_lookup = request.begin, request.is_tls, lookup.begin
local start_pipeline, run_route, run_policy = pipeline.start, pipeline.run_route, policies.run
local overflowed, var_bytes = template.overflowed, vars.bytes
local apply_presets = vars.presets(boot.presets)
local is_internal = ngx.req.is_internal
local var = ngx.var

local HTTP3 = http3.ON
local PUSH_SECONDS, PUSH_POLL_SECONDS = 2, 0.01

---@class (partial) State
---@field pending_answer { [1]: integer, [2]: string?, [3]: string? }? what the next location is to answer

-- The policy of an answer that belongs to no host's policy and no route.
local NO_ROUTE = policies.prepare_for_host({ globalErrors = true })

---@type Driver
local driver = { run_filters = policies.run }

local _M = {}

function driver.answer_early(state, status, location, body)
  state.policy = state.policy or NO_ROUTE
  state.pending_answer = { status, location, body }
  return request.exec(state, "@genkan_answer")
end

local function skips_snippet(filter, _, config)
  return filter.skips_snippet and filter.skips_snippet(config)
end

--- Sets what ModSecurity and raw directives read in the route's location, before Lua runs there.
---@param state State
function _M.prepare_location(state)
  local policy = state.policy
  if policy.wafName then
    var.genkan_waf_name = policy.wafName(state)
  end
  if policy.raw_location or state.raw_server then
    local _ = var.best_http_host -- read now, it keeps the client's own Host whatever more_set_input_headers does
    var.genkan_unbroken = "" -- a template may have set it in the entry location too
    var.genkan_skip_snippet = policies.run_with(state, policy, skips_snippet) and "1" or ""
  end
end

-- A reload that replaces a host's own locations is followed by the routes that name the new ones.
local function await_newer_host(state)
  local stale = state.host
  for _ = 1, PUSH_SECONDS / PUSH_POLL_SECONDS do
    ngx.sleep(PUSH_POLL_SECONDS)
    store.sync()
    lookup.find_host(state)
    if state.host ~= stale then
      return true
    end
  end
end

-- NGINX finds a route's own location by the path. Where it has just chosen another, it would do so again.
local function jump_to_own_location(state)
  local found = not state.wrong_location
  if not boot.locations[state.route.location:match("^%w+")] then
    found = await_newer_host(state) and not pipeline.check_host(state, driver)
  end
  if not found then
    state.policy = NO_ROUTE
    return driver.answer_early(state, 503)
  end
  state.wrong_location = nil
  request.save(state)
  return ngx.req.set_uri(var.uri, true, true)
end

local function needs_small_buffer(policy)
  return policy.for_upgrades and vars.is_set("http_upgrade")
end

local function exec_route_location(state)
  if state.route.location then
    return jump_to_own_location(state)
  end
  _M.prepare_location(state)
  local policy = state.policy
  local location = needs_small_buffer(policy) and "@" .. policy.for_upgrades or policy.location
  return request.exec(state, policy.errors and errors.location(state, location) or location)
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

-- NGINX sends the path as the client wrote it, %2F and all, only if nothing has rewritten it. Taking a request back from NGINX has.
local function restore_request_target(state)
  local target, written = var.genkan_target, var.request_uri
  local unchanged = not state.rewritten and var.uri == state.first_uri and var.args == state.first_args
  if unchanged and written:sub(1, 1) == "/" and target:find("^https?://[^/]+$") then
    var.genkan_target = target .. written
  end
end

function driver.finish(state, status, location, body)
  if status == "@genkan_status" then
    return request.exec(state, status)
  end
  local sign_in = status == 401 and not body and answer.sign_in(state)
  if sign_in then
    return driver.answer_early(state, 302, sign_in)
  elseif status or overflowed(state) then
    return answer.send(state, status, location, body)
  elseif state.taken_back then
    restore_request_target(state)
  end
  if state.body_unmeasured then
    return request.exec(state, body_location(state.policy.maxBody))
  elseif not state.policy.raw_location and not state.host.server then -- else raw directives may yet change the request
    apply_presets()
  end
end

local any_balancing = traces.each(function(canary)
  return canary.balancing
end)

local function filters_response(state)
  return state.policy.filters_response or state.settings.responseHeaders
end

-- The driver for a route whose filters run in the entry location, whose `if` blocks are yet to run.
local before_if = setmetatable({}, { __index = driver })

-- A Lua error would end the request before it has a log phase, and what it has deferred would never be done.
function before_if.run_filters(state, policy)
  if not policy.defers then
    return run_policy(state, policy)
  end
  local ok, status, location, body = xpcall(policies.run, debug.traceback, state, policy)
  if not ok then
    ngx.log(ngx.ERR, "runtime error: ", status)
    return 500
  end
  return status, location, body
end

-- Is needs_small_buffer at less cost. NGINX then keeps the header's value, so the filters must have run.
local function is_upgrade(state)
  local _, length = var_bytes("genkan_sent_upgrade")
  return length > 0 and state.policy.for_upgrades
end

function before_if.finish(state, status, location, body)
  if not status and is_upgrade(state) and not state.body_unmeasured and not overflowed(state) then
    state.filters_done = true
    return exec_route_location(state)
  end
  local lean, filtered = state.policy.lean, filters_response(state) or HTTP3 and is_tls() -- for Alt-Svc
  local hsts = not lean and not filtered and is_tls() and state.settings.hsts
  if status == "@genkan_status" or not (lean or filtered or hsts) then
    return driver.finish(state, status, location, body)
  elseif status or overflowed(state) then -- an answer from here would never reach those blocks
    state.pending_answer = { status or 500, location, body }
    return exec_route_location(state)
  elseif lean and not state.body_unmeasured then
    apply_presets()
    request.save(state)
    return ngx.exec(lean)
  elseif filtered then
    request.save(state)
    vars.set_nocopy(state.policy.defers and "genkan_defers" or "genkan_filters_response", "1", 1, 1)
  elseif hsts then
    vars.set_nocopy("genkan_only_hsts", hsts, 1, #hsts)
  end
  return driver.finish(state)
end

function driver.enter_route(state)
  if not state.policy.inline or state.redirected or state.reroutes or state.host.server or any_balancing(state.route.canaries)
    or not boot.routesFirst and (filters_response(state) or needs_small_buffer(state.policy)) then
    return exec_route_location(state)
  end
  return run_route(state, boot.routesFirst and before_if or driver)
end

--- The entry location's rewrite phase.
function _M.enter()
  -- A request comes back here after X-Accel-Redirect, or a raw snippet's rewrite, error page or subrequest.
  local again = is_internal()
  local state = (again or boot.hasServerSnippets) and request.current()
  if not state then
    state = begin_request()
    begin_lookup(state)
    if again and ngx.is_subrequest then -- of a request that has saved no state
      request.detach(state)
      state = request.current()
    end
  end
  if again then
    state.redirected = true
  end
  if state.parent then
    subrequest.save_variables(state)
    headers.forget(state)
  elseif state.route then
    headers.forget(state)
  end
  return start_pipeline(state, driver)
end

-- Returns a function that runs those of the route's filters which pass a test.
local function only(test)
  local function call(filter, state, config)
    if test(filter) then
      return filter.request(state, config)
    end
  end
  return function(state)
    return policies.run_with(state, state.policy, call)
  end
end

local run_rewrite_stage = only(function(filter) return filter.order.rewrite end)
local run_access_stage = only(function(filter) return filter.order.access end)
local run_for_subrequest = only(function(filter) return not filter.main_only end)

-- Where raw directives find the client's address or limit requests, the checks wait for NGINX's access phase.
local function run_in_two_phases(state)
  local status, location, body = run_rewrite_stage(state)
  if status then
    return pipeline.after_filters(state, driver, status, location, body)
  end
  state.pending_access = true
end

-- The variable may be left over from a location that the request has passed through.
local function checks_in_phases(profile)
  local named = var.genkan_in_phases
  return named == profile or named ~= nil and named == boot.upgrades[profile]
end

-- A profile that backs off leads its 500s back to itself. Else a backend has named the location in X-Accel-Redirect.
local function resume_unasked()
  local state = request.current()
  if not (state and state.policy and state.policy.retry) or not state.must_wait and var.upstream_http_x_accel_redirect then
    return ngx.exit(ngx.HTTP_NOT_FOUND)
  end
  local status = attempts.after_error(state)
  if status == 500 and state.policy.errors and state.policy.errors.listed[status] then
    return request.exec(state, "@genkan_error_500")
  elseif status == 500 then
    return driver.answer_early(state, status)
  elseif status then
    return ngx.exit(status)
  end
end

--- The rewrite phase of the named locations.
function _M.resume()
  local state = request.after_exec()
  if not state then
    return resume_unasked()
  end
  local pending, filters_done = state.pending_answer, state.filters_done
  if pending or filters_done then
    state.pending_answer, state.filters_done = nil, nil
    return pending and answer.send(state, pending[1], pending[2], pending[3])
  elseif state.wrong_location then
    state.wrong_location = nil
  end
  if state.parent then
    return pipeline.after_filters(state, driver, run_for_subrequest(state))
  elseif boot.reads.genkan_in_phases and checks_in_phases(state.policy.profile) then
    return run_in_two_phases(state)
  end
  return run_route(state, driver)
end

--- The access phase of the locations that set $genkan_in_phases.
function _M.access()
  local state = request.current()
  if state and state.pending_access then
    state.pending_access = nil
    return pipeline.after_filters(state, driver, run_access_stage(state))
  end
end

--- The rewrite phase of the locations that read a body of unknown length.
function _M.measure_body()
  local state = request.after_exec()
  if not state then
    return ngx.exit(ngx.HTTP_NOT_FOUND)
  end
  ngx.req.read_body()
  state.body_unmeasured, state.filters_done = nil, true
  if (vars.body_length() or 0) > state.policy.maxBody then
    state.pending_answer = { 413 }
  end
  return exec_route_location(state)
end

return _M
