-- Takes a request through the pipeline that traffic takes, and reports what happened
-- rather than answering it. Filters that would count or call something are only named.
local address = require("genkan.net.address")
local answer = require("genkan.request.answer")
local backends = require("genkan.balancer.backends")
local cjson = require("cjson")
local dry_run = require("genkan.phases.dry_run")
local lookup = require("genkan.routing.lookup")
local pipeline = require("genkan.routing.pipeline")
local request = require("genkan.request")
local router = require("genkan.routing.router")
local store = require("genkan.store")
local vars = require("genkan.ffi.vars")

local var = ngx.var

---@class (partial) State
---@field written table<table, table<table, table>> by host, each prepared policy as the controller wrote it

local _M = {}

local function non_empty(list) -- cjson would write an empty list as an object
  return list and list[1] and list
end

local function current_uri(state)
  return state.target or state.rewritten and ngx.escape_uri(var.uri, 0) .. var.is_args .. (var.args or "") or var.request_uri
end

-- Preparing a policy turns much of it into functions. This finds each one as it was written.
local function written_policies(host)
  local written, found = cjson.decode(store.text("hosts", host.name) or "{}"), {}
  for number, policy in ipairs(host.policies or {}) do
    found[policy] = written.policies and written.policies[number]
  end
  if host.policy then
    found[host.policy] = written.policy
  end
  return found
end

local function with_ranges(config)
  for name, value in pairs(type(config) == "table" and config or {}) do
    if (name == "ranges" or name == "exempt") and type(value) == "string" then
      config[name] = cjson.decode(store.text("values", value) or "{}").content
    elseif name ~= "users" then
      with_ranges(value)
    end
  end
  return config
end

local function note(state, name, outcome)
  state.written[state.host] = state.written[state.host] or written_policies(state.host)
  local written = state.written[state.host][state.policy] or {}
  local step = { filter = name, outcome = outcome, policy = written[name] and { [name] = with_ranges(written[name]) } }
  table.insert(state.explanation, step)
  return step
end

local function path_of(source)
  return source.name and source.namespace .. "/" .. source.name
end

local function describe(route)
  return {
    source = route.policy.source, rule = route.rule, when = route.when, tier = route.tier,
    path = route.path or route.prefix or route.exact,
    match = route.regex and "regex" or route.prefix and "prefix" or "exact",
    action = route.action, backend = route.backend, shadows = route.shadows,
  }
end

-- Asks the router about each route alone, first without its conditions.
local function add_other_matches(list, state, host)
  local account, uri = {}, state.uri or var.uri
  local winner = state.route and (state.route.split_from or state.route)
  for _, route in ipairs(host.routes) do
    local implied = route.path == "/" and not route.service and not host.listener
    local path = router.match_of(route)
    path.when = nil
    if route ~= winner and not implied and router.match(router.new({ path }), uri, account) then
      list[#list + 1] = describe(route)
      list[#list].unmet = route.when and not router.match(router.new({ router.match_of(route) }), uri, account)
    end
  end
end

local function other_matches(state, first_host)
  local list = {}
  add_other_matches(list, state, first_host)
  if state.host ~= first_host then
    add_other_matches(list, state, state.host)
  end
  return non_empty(list)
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

local function peers(backend)
  local list = {}
  for i, endpoint in ipairs(backend and backend.endpoints or {}) do
    list[i] = endpoint.peer
  end
  return non_empty(list)
end

local function upstream(state)
  local stored = backends.get(state.backend.name) or {}
  return {
    backend = state.backend.name, endpoints = peers(state.backend), external = stored.external and stored.external.address,
    scheme = state.policy.upstream.scheme or "http", host = var.genkan_upstream_host, uri = current_uri(state),
    balancing = state.balancing and state.balancing.description or "round robin",
  }
end

local function canaries(state)
  local list = {}
  for i, canary in ipairs(state.route.canaries or {}) do
    list[i] = {
      ingress = path_of(canary.source), backend = canary.backend, share = canary.share, cookie = canary.cookie,
      header = canary.header, headerValue = canary.headerValue, headerPattern = canary.headerPattern,
      endpoints = peers(backends.ready(backends.get(canary.backend))),
      chosen = state.backend and state.backend.name == canary.backend,
    }
  end
  return non_empty(list)
end

local function weights_of(split)
  local list, before = {}, 0
  for i, variant in ipairs(split) do
    list[i], before = { name = variant.backend, weight = variant.weight_up_to - before }, variant.weight_up_to
  end
  return list
end

local FIRST_OF_SEVERAL = "the route has several backends, and this is the way to the first"

-- No Lua sees these connections, so this only reads what the host says.
local function report_on_stream(report, host)
  local stream = host.stream
  local first = stream.backends and stream.backends[1] or {}
  report.route = stream.source and { source = stream.source, match = "connection", backend = first.name }
  report.backends, report.certificate = stream.backends, host.certificate
  if stream.backends and stream.backends[2] then
    report.notes = { FIRST_OF_SEVERAL }
  end
  if first.name then
    local scheme = stream.terminate and "tcp" or host.listener.protocol == "TLS" and "passthrough" or host.listener.protocol:lower()
    report.upstream = { backend = first.name, scheme = scheme, endpoints = peers(backends.ready(backends.get(first.name))) }
  end
  return report
end

local function report_on(state)
  lookup.begin(state)
  local host = state.host
  local report = { host = host.name, notes = host.notes, listener = host.listener }
  if host.stream then
    return report_on_stream(report, host)
  end
  if var.scheme == "https" then
    if host.passthrough then
      local endpoints = peers(backends.ready(backends.get(host.passthrough)))
      report.upstream = { backend = host.passthrough, scheme = "passthrough", endpoints = endpoints }
      return report
    end
    local by_name = host.certificates or {}
    report.certificate = by_name[var.host] or by_name[(var.host:gsub("^[^.]*", "*"))] or host.certificate
  end
  state.explanation, state.written = {}, {}
  local status, location, body = pipeline.start(state, driver)
  note_the_rest(state, not status)
  if state.route then
    report.route, report.canaries = describe(state.route), canaries(state)
  end
  if state.route or status == 404 then
    report.lost = other_matches(state, host)
  end
  if state.route and state.route.split_from then
    report.notes = { FIRST_OF_SEVERAL, unpack(host.notes or {}) }
    report.backends = weights_of(state.route.split_from.split)
  end
  if status then
    report.answer = { status = tonumber(status) or 200, location = location and answer.absolute(state, location), body = body }
  else
    report.upstream = upstream(state)
  end
  report.steps = non_empty(state.explanation)
  return report
end

-- The control socket cannot carry some of what a request is, so the header says it.
local function apply_header()
  local scheme, client, rest = var.http_x_genkan_explain:match("^(https?) (%S+)(.*)$")
  local bytes = scheme and address.parse(client)
  if not bytes then
    return false
  end
  local port = rest:match(" port=(%d+)") or scheme == "https" and "443" or "80"
  for name, value in pairs({
    scheme = scheme, https = scheme == "https" and "on" or "", server_port = port, content_length = rest:match(" length=(%d+)"),
    remote_addr = client, realip_remote_addr = client, binary_remote_addr = bytes,
  }) do
    vars.override(name, value)
  end
  if rest:find(" head") then
    ngx.req.set_method(ngx.HTTP_HEAD)
  end
  ngx.req.clear_header("X-Genkan-Explain")
  return true
end

--- Explains the current request. Its header X-Genkan-Explain holds the scheme and the client's
--- address, and then any of port=N, length=N (of a body that is not sent) and head (for that method).
---@return table? report, string? err
function _M.run()
  if not apply_header() then
    return nil, "X-Genkan-Explain must be a scheme and a client's address, as in: https 192.0.2.1"
  end
  local state = request.begin()
  local ok, report = xpcall(report_on, debug.traceback, state)
  state.host = nil -- the later phases then take this for no request of a client, and count nothing
  ngx.req.set_method(ngx.HTTP_GET)
  for name in pairs(ngx.resp.get_headers(0)) do -- filters have set these for an answer that is not sent
    ngx.header[name] = nil
  end
  return assert(ok, report) and report
end

return _M
