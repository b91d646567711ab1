-- Shares a route's requests among its backends. Each backend becomes a route of its own, with
-- its own policy, so nothing after the choice needs to know that there were several.
local backends = require("genkan.balancer.backends")
local clone = require("table.clone")
local sticky = require("genkan.balancer.sticky")

local _M = {}

--- Returns a number from 0 up to 1. Steps of the golden ratio cover that range evenly, so a weight is met closely even over few requests.
---@param route table
---@return number
function _M.roll(route)
  route.roll = ((route.roll or math.random()) + 0.6180339887498949) % 1
  return route.roll
end

local function lead_to(route, backend)
  route.backend, route.service, route.port = backend.name, backend.service, backend.port
  route.policy = backend.policy or route.policy
  return route
end

--- Puts a route's only backend into the route itself.
---@param route table
function _M.take_only_backend(route)
  local list = route.backends
  if list and #list == 1 then
    route.backends = nil
    lead_to(route, list[1])
  end
end

--- Makes `split` of a route's several backends.
---@param route table
function _M.prepare(route)
  local list = route.backends
  if not list then
    return
  end
  route.backends = nil
  local split, sum = {}, 0
  for i, backend in ipairs(list) do
    sum = sum + (backend.weight or 0)
    split[i] = lead_to(clone(route), backend)
    split[i].split_from, split[i].weight_up_to = route, sum
  end
  route.split = split
end

local function with_session(split)
  for i = 1, #split do
    local balancing = split[i].policy.balancing
    local backend = balancing and balancing.sticky and split[i].backend and backends.get(split[i].backend)
    if backend and (backend.endpoints[1] or backend.external) and sticky.belongs(backend, balancing.sticky) then
      return split[i]
    end
  end
end

--- Returns the route of one of the backends: that of the request's session, if it has one.
---@param route table one with a split
---@param roll number from 0 up to 1
---@return table
function _M.choose(route, roll)
  local split = route.split
  local kept = with_session(split)
  if kept then
    return kept
  end
  local point = roll * split[#split].weight_up_to
  for i = 1, #split - 1 do
    if point < split[i].weight_up_to then
      return split[i]
    end
  end
  return split[#split]
end

return _M
