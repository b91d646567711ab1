-- Turns a policy into the filters that it uses, and runs them.
local balancer = require("genkan.balancer")
local boot = require("genkan.boot")
local cjson = require("cjson")
local pools = require("genkan.balancer.pools")
local stages = require("genkan.filters")
local template = require("genkan.request.template")

local ROUTE_FILTERS = { unpack(stages.rewrite) }
table.move(stages.access, 1, #stages.access, #ROUTE_FILTERS + 1, ROUTE_FILTERS)

-- Policies that use the same filters share one list, which saves memory among many hosts.
local lists = {}

local CALLS = {
  request = "status, location, body = filter%d(state, policy[%q]) if status then return status, location, body end",
  response = "filter%d(state, policy[%q])",
}

-- Returns a function that calls a phase's filters: those of a request until one answers. The JIT compiles a
-- usual request as one straight trace, which a loop would end. The text holds only the filters' own names.
local function unrolled(list, phase)
  local locals, calls = {}, {}
  for i, filter in ipairs(list) do
    locals[i], calls[i] = ("local filter%d = list[%d].%s"):format(i, i, phase), CALLS[phase]:format(i, filter.name)
  end
  local source = "local list = ... %s return function(state, policy) local status, location, body %s end"
  return assert(loadstring(source:format(table.concat(locals, " "), table.concat(calls, "\n")), "=filters"))(list)
end

local function select_filters(policy, candidates, phase, prepared)
  local list, id = {}, phase
  for _, filter in ipairs(candidates) do
    local config = policy[filter.name]
    if config and filter.prepare and not prepared[filter.prepare] then
      prepared[filter.prepare] = true
      policy[filter.name] = filter.prepare(config, policy)
    end
    if config or filter.always then
      list[#list + 1], id = filter, id .. tostring(filter)
    end
  end
  if not lists[id] then
    lists[id], list.run = list, unrolled(list, phase)
  end
  return lists[id]
end

local function any_filter(policy, question)
  for _, filters in ipairs({ policy.request_filters, policy.response_filters }) do
    for _, filter in ipairs(filters) do
      if filter[question] and filter[question](policy[filter.name]) then
        return true
      end
    end
  end
  return false
end

local function filters_response(policy)
  for _, filter in ipairs(policy.response_filters) do
    if policy[filter.name] then
      return true
    end
  end
  return policy.balancing ~= nil
end

local NO_SOURCE, NO_UPSTREAM = {}, {}

-- The id keeps the counts of objects apart. That of an Ingress has no kind, as it is in
-- the keys in Redis, which replicas of different releases share.
local function prepare_source(source)
  if not source then
    return NO_SOURCE
  end
  source.id = source.namespace .. "/" .. source.name .. (source.kind == "Ingress" and "" or "/" .. source.kind)
  return source
end

local function prepare(policy, candidates)
  local prepared = {}
  if policy.fromIngress then
    policy.account = policy.source.namespace .. "/" .. policy.fromIngress -- the id of that Ingress, whose counts it takes over
  end
  policy.upstream = policy.upstream or NO_UPSTREAM
  policy.request_filters = select_filters(policy, candidates, "request", prepared)
  policy.response_filters = select_filters(policy, stages.response, "response", prepared)
end

local function prepare_for_route(policy)
  prepare(policy, ROUTE_FILTERS)
  if policy.backendTLS then
    pools.prepare(policy.backendTLS, policy, policy.upstream.scheme == "grpc")
  end
  -- The usual route's filters run in the entry location, which then serves it too, unless it has a lean location.
  policy.defers = any_filter(policy, "defers")
  policy.lean = not policy.defers and boot.lean[policy.profile] or false -- which has no log phase
  policy.filters_response = policy.defers or filters_response(policy)
  policy.inline = (policy.profile == boot.entry or policy.lean) and not policy.upstream.scheme
    and not balancer.hears_outcome(policy.balancing) and not any_filter(policy, "needs_location")
  -- Without an entry location, the ConfigMap's location-snippet is in every one.
  policy.raw_location = policy.raw or not boot.entry or nil
  policy.for_upgrades = boot.upgrades[policy.profile]
  policy.location, policy.wafName = "@" .. policy.profile, template.line(policy.wafName)
end

-- Most policies differ only in their source. By the JSON of the rest, this holds a metatable that leads to one prepared copy.
local shared = setmetatable({}, { __mode = "v" })

-- Returns whether a filter has asked for the source, as one does that keeps counts or connections for its object.
local function prepare_watching(policy, source)
  local asked = false
  setmetatable(policy, { __index = function(_, field)
    asked = asked or field == "source"
    return field == "source" and source or nil
  end })
  prepare_for_route(policy)
  setmetatable(policy, nil)
  return asked
end

local _M = {}

--- Returns a route's policy, ready for use. It takes the decoded one apart.
---@param policy table
---@param id integer what its host's routes name it by
---@return table
function _M.for_route(policy, id)
  local source = prepare_source(policy.source)
  policy.source = nil
  local text = cjson.encode(policy)
  local rest = shared[text]
  if not rest then
    if prepare_watching(policy, source) then
      policy.source, policy.id = source, id
      return policy
    end
    rest = { __index = policy }
    shared[text] = rest
  end
  return setmetatable({ source = source, id = id }, rest)
end

--- Prepares a host's policy in place, and returns it. It runs before a route is chosen.
---@param policy table
---@return table
function _M.prepare_for_host(policy)
  policy.source = prepare_source(policy.source)
  prepare(policy, stages.host)
  return policy
end

--- Runs a policy's request filters until one answers.
---@param state State
---@param policy table
---@return (integer|string)? status, string? location, string? body
function _M.run(state, policy)
  return policy.request_filters.run(state, policy)
end

--- Is run, but leaves it to a function whether and how each filter is called.
---@param state State
---@param policy table
---@param call fun(filter: Filter, state: State, config: any): (integer|string)?, string?, string?
---@return (integer|string)? status, string? location, string? body
function _M.run_with(state, policy, call)
  for _, filter in ipairs(policy.request_filters) do
    local status, location, body = call(filter, state, policy[filter.name])
    if status then
      return status, location, body
    end
  end
end

return _M
