-- Ends the attempts that outlast their deadline. NGINX's own timeouts bound only the pauses of a response,
-- and its timers cannot be cancelled from Lua, so one timer looks at all of a worker's attempts in turn.
local ctx = require("genkan.ffi.ctx")
local proxying = require("genkan.ffi.proxying")
local request = require("genkan.request")

local TICK_SECONDS = 0.05
-- NGINX's own timeout comes first where it can, as it gives the better message.
local GRACE_SECONDS = 0.02

local _M = {}

local watched, swept_at = {}, 0

local function check(state, watch)
  -- A request that ends in the entry location has no log phase, and must not be touched once it is gone.
  if ctx.find(watch.number) ~= state or not state.due or not state.balancing then
    watched[state] = nil
  elseif ngx.now() > state.due + GRACE_SECONDS then
    watched[state], state.timed_out = nil, true
    if proxying.reset_backend(watch.request) then
      ngx.log(ngx.ERR, "the backend ", state.backend.name, " of ", state.policy.source.id, " is past the rule's timeout")
    end
  end
end

local function sweep()
  repeat
    swept_at = ngx.now()
    ngx.sleep(TICK_SECONDS)
    for state, watch in pairs(watched) do
      check(state, watch)
    end
  until not next(watched)
  swept_at = 0
end

local function forget(state)
  watched[state] = nil
end

--- Ends the current request's attempt at that time, unless it has ended by then.
---@param state State
---@param due number
function _M.watch(state, due)
  request.defer(state, forget)
  state.due, watched[state] = due, { request = proxying.request(), number = tonumber(ngx.var.genkan_state) or -1 }
  if ngx.now() > swept_at + 1 and ngx.timer.at(0, sweep) then -- also if NGINX has dropped the last timer
    swept_at = ngx.now()
  end
end

return _M
