-- Turns a policy into the filters that it uses, once for each version of its host.
local boot = require("genkan.boot")
local pools = require("genkan.balancer.pools")
local template = require("genkan.request.template")

--- What a filter's request step returns to answer the request itself: a status,
--- and perhaps a Location or a body.
---@alias Step fun(state: State, config: any): (integer|string)?, string?, string?

---@class Filter
---@field name string the policy's field with its configuration
---@field prepare (fun(config: any, policy: table): any)?
---@field request Step?
---@field response (fun(state: State, config: any))?
---@field always boolean? runs even without configuration
---@field needs_location (fun(config: any): boolean)? whether the request step needs the later phases
---@field effects boolean? counts or calls something, so `explain` only names it
---@field main_only boolean? does not run for a subrequest
---@field unnamed boolean? is part of another filter, as far as `explain` goes

local function filters(names)
  local list = {}
  for name in names:gmatch("%S+") do
    list[#list + 1] = require("genkan.filters." .. name)
  end
  return list
end

-- In the order in which ingress-nginx's phases ran them.
local SCREEN = filters("client_auth closed script")
local REWRITE_PHASE = "quiet tracing body_size closed cors script input_headers https_redirect backend "
local ACCESS_PHASE = "limits shared_limit access request fastcgi bandwidth"
local REQUEST = filters(REWRITE_PHASE .. ACCESS_PHASE)
local RESPONSE = filters("hidden_headers rewrites common_headers cors response_headers custom_headers added_headers")

-- Policies that use the same filters share one list, which saves memory among many hosts.
local lists = {}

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
  lists[id] = lists[id] or list
  return lists[id]
end

local BIND, CALL = "local filter%d = list[%d].request\n", [[
  status, location, body = filter%d(state, policy[%q])
  if status then return status, location, body end
]]

-- Returns a function that runs the filters until one answers. The JIT compiles a request as one
-- straight trace, which a loop would end. The text holds only the filters' own names.
local function unrolled(list)
  local head, body = "local list = ...\n", "return function(state, policy) local status, location, body\n"
  for i, filter in ipairs(list) do
    head, body = head .. BIND:format(i, i), body .. CALL:format(i, filter.name)
  end
  return assert(loadstring(head .. body .. "end", "=filters"))(list)
end

local function needs_location(policy)
  for _, filter in ipairs(policy.request_filters) do
    if filter.needs_location and filter.needs_location(policy[filter.name]) then
      return true
    end
  end
  for _, filter in ipairs(policy.response_filters) do
    if policy[filter.name] then
      return true
    end
  end
  return policy.balancing ~= nil
end

local NO_UPSTREAM = {}

local function prepare(policy, candidates)
  local prepared = {}
  policy.upstream = policy.upstream or NO_UPSTREAM
  policy.request_filters = select_filters(policy, candidates, "request", prepared)
  policy.request_filters.run = policy.request_filters.run or unrolled(policy.request_filters)
  policy.run = policy.request_filters.run
  policy.response_filters = select_filters(policy, RESPONSE, "response", prepared)
end

local function set_of(list, for_subrequest)
  local set = {}
  for _, filter in ipairs(list) do
    set[filter] = not (for_subrequest and filter.main_only)
  end
  return set
end

--- The parts of the request filters that run_part can run.
local _M = {
  REWRITE = set_of(filters(REWRITE_PHASE)), ACCESS = set_of(filters(ACCESS_PHASE)), SUBREQUEST = set_of(REQUEST, true),
}

--- Runs some of the request filters until one answers.
---@param state State
---@param policy table
---@param part table<Filter, boolean>
---@return (integer|string)? status, string? location, string? body
function _M.run_part(state, policy, part)
  for _, filter in ipairs(policy.request_filters) do
    if part[filter] then
      local status, location, body = filter.request(state, policy[filter.name])
      if status then
        return status, location, body
      end
    end
  end
end

--- Prepares a route's policy in place. Its run(state, policy) then runs the request filters until one answers.
---@param policy table
function _M.prepare(policy)
  prepare(policy, REQUEST)
  if policy.backendTLS then
    pools.prepare(policy.backendTLS)
  end
  -- The entry location serves the usual route by itself, with no Lua after routing.
  policy.inline = policy.profile == boot.entry and not policy.upstream.scheme and not needs_location(policy)
  -- Without an entry location, the ConfigMap's location-snippet is in every one.
  policy.native = policy.raw or not boot.entry or nil
  policy.location, policy.wafName = "@" .. policy.profile, template.line(policy.wafName)
end

--- Prepares the policy that runs before a route is chosen.
---@param policy table
function _M.prepare_screen(policy)
  prepare(policy, SCREEN)
end

return _M
