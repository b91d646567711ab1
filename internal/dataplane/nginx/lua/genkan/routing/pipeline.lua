-- The order in which a request is handled: the block lists, the host's policy, the choice of a route,
-- that route's filters, and another route after each rewrite that asks for one.
--
-- Traffic and `explain` both go through here. They differ only in their driver.
local block_lists = require("genkan.routing.block_lists")
local lookup = require("genkan.routing.lookup")
local policies = require("genkan.routing.policy")
local request = require("genkan.request")

local check_block_lists, find_route = block_lists.check, lookup.find_route

local MAX_REROUTES = 10

--- Carries out what the pipeline decides. The pipeline returns whatever the driver's last function does.
---@class Driver
---@field run_filters fun(state: State, policy: table): (integer|string)?, string?, string?
---@field enter_route fun(state: State): ... goes to where the chosen route is served, and has run_route called there
---@field answer_early fun(state: State, status: integer, location: string?, body: string?): ... answers outside any route's location
---@field finish fun(state: State, status: (integer|string)?, location: string?, body: string?): ... answers, or with no status proxies

-- A blocked address must reach no backend, not even for an error page.
local BLOCKED_BY = {
  address = policies.prepare_for_host({ blocked = true }),
  header = policies.prepare_for_host({ blocked = true, globalErrors = true }),
}

local _M = {}

--- Runs the checks that come before a route is chosen.
---@param state State
---@param driver Driver
---@return integer? status, string? location, string? body
function _M.check_host(state, driver)
  if state.misdirected then
    return state.misdirected
  end
  local blocked = check_block_lists(state.settings)
  if blocked then
    state.policy = BLOCKED_BY[blocked]
    return 403
  end
  local policy = state.host.policy
  if policy and not state.parent then
    state.policy = policy
    local status, location, body = driver.run_filters(state, policy)
    if status and status ~= request.REROUTE then
      return status, location, body
    end
    state.response = nil
  end
end

--- Handles a request whose host has been found.
---@param state State
---@param driver Driver
function _M.start(state, driver)
  local status, location, body = _M.check_host(state, driver)
  status = status or find_route(state)
  if status then
    return driver.answer_early(state, status, location, body)
  end
  return driver.enter_route(state)
end

--- Acts on what a route's filters have returned.
---@param state State
---@param driver Driver
---@param status (integer|string)?
---@param location string?
---@param body string?
function _M.after_filters(state, driver, status, location, body)
  if status ~= request.REROUTE then
    return driver.finish(state, status, location, body)
  end
  state.reroutes = (state.reroutes or 0) + 1
  status = state.reroutes > MAX_REROUTES and 500 or find_route(state)
  if status then
    return driver.answer_early(state, status)
  end
  return driver.enter_route(state)
end

--- Runs the chosen route's filters, and goes on from there.
---@param state State
---@param driver Driver
function _M.run_route(state, driver)
  local status, location, body = driver.run_filters(state, state.policy)
  return _M.after_filters(state, driver, status, location, body)
end

return _M
