-- Takes a request through the pipeline that traffic takes, with no effect: it stays in the control server's
-- location, runs no filter that would count or call something, and returns the answer in place of sending it.
local pipeline = require("genkan.routing.pipeline")
local policies = require("genkan.routing.policy")

--- Is told of each step that is not a filter's. The outcome is "skipped" or "answered".
---@alias Note fun(state: State, name: string, outcome: string)

--- Is given each filter, and should pass it on to dry_run.call.
---@alias Visit fun(filter: Filter, state: State, config: any): (integer|string)?, string?, string?

local _M = {}

--- Runs a filter, unless it would count or call something.
---@type Visit
function _M.call(filter, state, config)
  if not filter.side_effects then
    return filter.request(state, config)
  end
end

--- Returns a driver for pipeline.start. The caller sets state.explanation, by which filters know a dry run.
---@param note Note
---@param visit Visit
---@return Driver
function _M.driver(note, visit)
  local driver = {}

  -- NGINX runs it once, between the host's policy and the first route's.
  local function note_server_snippet(state)
    if state.host.server and not state.reroutes then
      note(state, "rawServerSnippet", "skipped")
    end
  end

  function driver.run_filters(state, policy)
    if policy.firewalled then
      note(state, "waf", "skipped")
    end
    if policy.raw then
      note(state, "rawSnippet", "skipped")
    end
    return policies.run_with(state, policy, visit)
  end

  function driver.enter_route(state)
    note_server_snippet(state)
    return pipeline.run_route(state, driver)
  end

  function driver.answer_early(state, status, location, body)
    if state.policy and state.policy.blocked then
      state.policy = nil -- no other step follows
      note(state, "blockList", "answered")
    else
      note_server_snippet(state)
    end
    return status, location, body
  end

  function driver.finish(_, status, location, body)
    return status, location, body
  end

  return driver
end

return _M
