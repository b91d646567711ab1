-- Takes a request through the real router and filters, and reports what happened
-- rather than answering it. Filters that would count or call something are only named.
local address = require("genkan.address")
local admit = require("genkan.admit")
local answer = require("genkan.answer")
local dispatch = require("genkan.dispatch")
local request = require("genkan.request")
local router = require("genkan.router")
local script = require("genkan.filters.script")
local vars = require("genkan.vars")

local var = ngx.var

local MAX_REROUTES = 10

local _M = {}

local function describe(route)
  local policy = route.policy
  return {
    ingress = policy.ingress and policy.namespace .. "/" .. policy.ingress,
    path = route.path or route.prefix,
    match = route.regex and "regex" or route.prefix and "prefix" or "exact",
    action = route.action,
    backend = route.backend,
  }
end

local function losers(state)
  local list = {}
  for _, route in ipairs(state.host.routes) do
    local regex = route.regex
    local alone = router.new({ {
      exact = route.exact, prefix = route.prefix,
      regex = regex and { pattern = regex.pattern, literal = regex.literal, caseSensitive = regex.caseSensitive },
    } })
    if route ~= state.route and (route.service or route.path ~= "/") and router.match(alone, state.uri) then
      list[#list + 1] = describe(route)
    end
  end
  return list[1] and list
end

local function run_filters(state, policy)
  for _, filter in ipairs(policy.request_filters) do
    local config = policy[filter.name]
    local step = { filter = filter.name, outcome = filter.effects and "skipped" or "passed" }
    if config or filter.name == "backend" then
      table.insert(state.trace, step)
    end
    if not filter.effects then
      local status, location, body = filter.request(state, config)
      if status then
        step.outcome = status == script.REROUTE and "rerouted" or "answered"
        return status, location, body
      end
    end
  end
end

local function follow(state)
  if state.settings.blocks and admit.blocked(state) then
    table.insert(state.trace, { filter = "blockList", outcome = "answered" })
    return 403
  end
  local status, location, body
  if state.host.screen then
    state.policy = state.host.screen
    status, location, body = run_filters(state, state.policy)
  end
  for _ = 0, MAX_REROUTES do
    if status and status ~= script.REROUTE then
      return status, location, body
    end
    status = dispatch.route(state)
    if not status then
      status, location, body = run_filters(state, state.policy)
    end
    if not status then
      return nil
    end
  end
  return 500
end

local function impersonate()
  local scheme, client = var.http_x_genkan_explain:match("^(%S+) ?(%S*)")
  vars.override("scheme", scheme)
  vars.override("https", scheme == "https" and "on" or "")
  vars.override("remote_addr", client)
  vars.override("realip_remote_addr", client)
  vars.override("binary_remote_addr", address.parse(client) or "")
end

--- Explains the current request. Its header X-Genkan-Explain holds the scheme and the client's address.
---@return table
function _M.run()
  impersonate()
  local state = request.begin()
  state.trace = {}
  admit.begin(state)
  local status, location, body = follow(state)
  local report = { host = state.host.name, passthrough = state.host.passthrough, certificate = state.host.certificate }
  if state.route then
    report.route, report.lost, report.raw = describe(state.route), losers(state), state.policy.raw
  end
  if status then
    report.answer = { status = tonumber(status) or 200, location = location and answer.absolute(state, location), body = body }
  else
    for _, filter in ipairs(state.policy.response_filters) do
      if state.policy[filter.name] and not filter.request and not filter.unnamed then
        table.insert(state.trace, { filter = filter.name, outcome = "response" })
      end
    end
    for _, name in ipairs({ "mirror", "errors" }) do
      if state.policy[name] then
        table.insert(state.trace, { filter = name, outcome = "skipped" })
      end
    end
    local endpoints = {}
    for i, endpoint in ipairs(state.backend.endpoints) do
      endpoints[i] = endpoint.peer
    end
    report.upstream = {
      backend = state.backend.name, endpoints = endpoints, scheme = state.policy.upstream.scheme or "http",
      host = var.genkan_upstream_host, balancing = state.balancing and state.balancing.description or "round robin",
      uri = state.rewritten and ngx.escape_uri(var.uri, 0) .. var.is_args .. (var.args or "") or var.request_uri,
    }
  end
  report.steps = state.trace[1] and state.trace
  for name in pairs(ngx.resp.get_headers(0)) do -- filters have set these for an answer that is not sent
    ngx.header[name] = nil
  end
  return report
end

return _M
