-- Takes a request through the pipeline that traffic takes, and reports what happened
-- rather than answering it. Filters that would count or call something are only named.
local address = require("genkan.net.address")
local answer = require("genkan.request.answer")
local backends = require("genkan.balancer.backends")
local cjson = require("cjson")
local dry_run = require("genkan.phases.dry_run")
local lookup = require("genkan.routing.lookup")
local parts = require("genkan.store.parts")
local pipeline = require("genkan.routing.pipeline")
local ports = require("genkan.routing.ports")
local request = require("genkan.request")
local routes = require("genkan.phases.explain_routes")
local store = require("genkan.store")
local tls = require("genkan.tls")
local vars = require("genkan.ffi.vars")
local weights = require("genkan.routing.weights")

local var = ngx.var

---@class (partial) State
---@field written table<table, table> by host, the results of parts.whole_host

local _M = {}

local function current_uri(state)
  return state.target or state.rewritten and ngx.escape_uri(var.uri, 0) .. var.is_args .. (var.args or "") or var.request_uri
end

-- Preparing a policy turns much of it into functions. This finds the request's as it was written.
local function written_policy(state)
  state.written[state.host] = state.written[state.host] or { parts.whole_host(state.host.name) }
  local host, numbers = unpack(state.written[state.host])
  if not (host and state.policy) then
    return nil
  elseif state.policy == state.host.policy then
    return host.policy
  end
  local number = state.policy.id
  if numbers then
    number = numbers[number]
  end
  return host.policies and host.policies[number]
end

-- The values that a step's description needs.
local DESCRIBED = { ranges = true, exempt = true, identity = true }

local function with_values(config)
  for name, value in pairs(type(config) == "table" and config or {}) do
    if DESCRIBED[name] and type(value) == "string" then
      config[name] = cjson.decode(store.text("values", value) or "{}").content
    elseif name ~= "users" then
      with_values(value)
    end
  end
  return config
end

local function note(state, name, outcome)
  local written = written_policy(state) or {}
  local step = { filter = name, outcome = outcome, policy = written[name] and { [name] = with_values(written[name]) } }
  table.insert(state.explanation, step)
  return step
end

local function run_filter(filter, state, config)
  local step = config and note(state, filter.name, filter.side_effects and "skipped" or "passed") or {}
  local before = current_uri(state)
  local status, location, body = dry_run.call(filter, state, config)
  if current_uri(state) ~= before then
    step.outcome, step.uri = "rewrote", current_uri(state)
  end
  if status then
    if not config or not state.backend and filter.always then -- these two answer for a backend that is not there
      step = note(state, "backend")
    end
    step.outcome = status == request.REROUTE and "rerouted" or "answered"
  end
  return status, location, body
end

local driver = dry_run.driver(note, run_filter)

local function note_the_rest(state, proxied)
  local policy = state.policy or {}
  for _, name in ipairs(proxied and { "mirror", "backendTLS" } or {}) do
    if policy[name] then
      note(state, name, "skipped")
    end
  end
  if proxied and state.settings.requestHeaders then
    note(state, "commonRequestHeaders", "passed")
  end
  if policy.errors then
    note(state, "errors", "response")
  end
  for _, filter in ipairs(policy.response_filters or {}) do
    for _, name in ipairs(filter.explain and filter.explain(state) or { filter.name }) do
      note(state, name, "response")
    end
  end
end

local function upstream(state)
  local stored = backends.get(state.backend.name) or {}
  return {
    backend = state.backend.name, endpoints = routes.peers(state.backend), external = stored.external and stored.external.address,
    scheme = state.policy.upstream.scheme or "http", host = var.genkan_upstream_host, uri = current_uri(state),
    balancing = state.balancing and state.balancing.description or "round robin",
  }
end

local function whole_connection(backend, scheme)
  return { backend = backend, scheme = scheme, endpoints = routes.peers(backends.ready(backends.get(backend))) }
end

-- No Lua sees these connections, so this only reads what the host says.
local function report_on_stream(report, host, roll)
  local stream, sum = host.stream, 0
  local variants = {}
  for i, backend in ipairs(stream.backends or {}) do
    sum = sum + (backend.weight or 1)
    variants[i] = { backend = backend.name, weight_up_to = sum, policy = {} }
  end
  local chosen = variants[1] and weights.choose({ split = variants }, roll or 0) or {}
  report.route = stream.source and { source = stream.source, match = "connection", backend = chosen.backend }
  report.backends = routes.health_of(variants)
  report.cuts = variants[2] and routes.cuts_of({ split_from = { split = variants } })
  if chosen.backend then
    local scheme = stream.terminate and "tcp" or host.listener.protocol == "TLS" and "passthrough" or host.listener.protocol:lower()
    report.upstream = whole_connection(chosen.backend, scheme)
  end
  return report
end

local function was_answered(steps)
  for _, step in ipairs(steps) do
    if step.outcome == "answered" then
      return true
    end
  end
end

local function report_on_request(report, state)
  local host = state.host
  state.explanation, state.written = {}, {}
  local status, location, body = pipeline.start(state, driver)
  note_the_rest(state, not status)
  report.path, report.steps = state.uri or var.uri, state.explanation[1] and state.explanation
  report.scheme, report.trustsOrigin = var.pass_access_scheme, (state.settings.forwarded or {}).origin
  local route = state.route
  if route then
    report.route, report.canaries, report.cuts = routes.describe(route, state.host), routes.canaries(state), routes.cuts_of(route)
    report.chosen = state.backend and state.backend.name
    report.backends = routes.health_of(route.split_from and route.split_from.split or { route, unpack(route.canaries or {}) })
  end
  report.unmatched = not route and status == 404 and not was_answered(state.explanation) or nil
  if not state.roll and (route or report.unmatched) then -- they are the same for every roll
    report.others = routes.others(state, host)
  end
  if status then
    report.answer = { status = tonumber(status) or 200, location = location and answer.absolute(state, location), body = body }
  else
    report.upstream = upstream(state)
  end
  return report
end

local function report_on(state)
  lookup.begin(state)
  local host, is_tls = state.host, var.scheme == "https"
  local report = { host = host.name, notes = host.notes, listener = host.listener }
  if is_tls and host.passthrough then
    report.upstream = whole_connection(host.passthrough, "passthrough")
    report.backends = routes.health_of({ { backend = host.passthrough } })
    return report
  end
  if is_tls and (not host.stream or host.stream.terminate) then
    report.handshake = tls.explain((ports.of_request(state.settings)), state.sni)
  end
  return host.stream and report_on_stream(report, host, state.roll) or report_on_request(report, state)
end

-- The control socket cannot carry some of what a request is, so the header says it. Returns the facts that are no variables.
local function apply_header()
  local scheme, client, rest = var.http_x_genkan_explain:match("^(https?) (%S+)(.*)$")
  local bytes = scheme and address.parse(client)
  if not bytes then
    return nil
  end
  local facts = {}
  for name, value in rest:gmatch(" ([^ =]+)=?(%S*)") do
    facts[name] = value
  end
  for name, value in pairs({
    scheme = scheme, https = scheme == "https" and "on" or "", server_port = facts.port or scheme == "https" and "443" or "80",
    content_length = facts.length, remote_addr = client, realip_remote_addr = client, binary_remote_addr = bytes,
  }) do
    vars.override(name, value)
  end
  if facts.head then
    ngx.req.set_method(ngx.HTTP_HEAD)
  end
  ngx.req.clear_header("X-Genkan-Explain")
  return facts
end

--- Explains the current request. Its header X-Genkan-Explain holds the scheme and the client's
--- address, and then any of port=N, length=N (of a body that is not sent) and head (for that method),
--- sni=NAME (empty for none; by default the Host), roll=X and signed-out (see State).
---@return table? report, string? err
function _M.run()
  local facts = apply_header()
  if not facts then
    return nil, "X-Genkan-Explain must be a scheme and a client's address, as in: https 192.0.2.1"
  end
  local state = request.begin()
  state.roll, state.signed_out = tonumber(facts.roll), facts["signed-out"] and true
  state.sni = var.scheme == "https" and facts.sni ~= "" and (facts.sni or var.host) or nil
  local ok, report = xpcall(report_on, debug.traceback, state)
  state.host = nil -- the later phases then take this for no request of a client, and count nothing
  ngx.req.set_method(ngx.HTTP_GET)
  for name in pairs(ngx.resp.get_headers(0)) do -- filters have set these for an answer that is not sent
    ngx.header[name] = nil
  end
  return assert(ok, report) and report
end

return _M
