-- Decides whether, when and for how long a request may call its backend, under a rule's timeouts and retry.
--
-- The balancer phase cannot wait. So it stops the attempt, NGINX answers 500, and the profile's
-- error_page leads back to the same location, whose rewrite phase waits and lets NGINX begin again.
local balancer = require("ngx.balancer")
local deadlines = require("genkan.balancer.deadlines")

local min, now = math.min, ngx.now

local MAX_BACKOFFS = 7 -- as in model.MaxBackoffs
local JITTER = 0.2
-- NGINX's timers and ngx.now() round differently.
local SLACK_SECONDS = 0.003
local USUAL = { connect = 5000, send = 60000, read = 60000 }

local _M = {}

local function request_due(policy)
  local limit = policy.deadline and policy.deadline.request
  return limit and ngx.req.start_time() + limit / 1000 or math.huge
end

local function is_past(due)
  return due ~= nil and now() + SLACK_SECONDS >= due
end

local function set_deadline(state, policy)
  local due = min(request_due(policy), now() + (policy.deadline.attempt or math.huge) / 1000)
  local left, usual = due - now(), policy.upstream.connect and policy.upstream or USUAL
  -- A WebSocket keeps these timeouts for its whole life.
  local pause = ngx.var.http_upgrade and math.max(left, usual.read / 1000) or left
  balancer.set_timeouts(min(left, usual.connect / 1000), pause, pause)
  deadlines.watch(state, due)
end

--- Returns how many milliseconds a call to another service may take, within the request's deadline.
---@param state State
---@param most integer
---@return integer
function _M.milliseconds_left(state, most)
  return (math.max(1, math.ceil(min(most, (request_due(state.policy) - now()) * 1000))))
end

--- Returns the status for a request whose call to another service has failed.
---@param state State
---@return integer
function _M.failure(state)
  return is_past(request_due(state.policy)) and 504 or 500
end

--- Prepares an attempt, or returns false if there is to be none now.
---@param state State
---@param again boolean whether an attempt has just failed
---@return boolean
function _M.begin(state, again)
  local policy = state.policy
  local retry = policy.retry
  state.timed_out = is_past(request_due(policy)) or again and not retry and is_past(state.due)
  state.retries, state.due = again and (state.retries or 0) + 1 or state.retries, nil
  state.must_wait = again and not state.timed_out and not state.unrepeatable and retry and retry.backoff
    and state.retries <= MAX_BACKOFFS
  if state.timed_out or state.must_wait then
    return false
  end
  if policy.deadline then
    set_deadline(state, policy)
  end
  return true
end

--- Returns how many attempts NGINX may make from now on, if the rule has a say in that.
---@param state State
---@return integer?
function _M.left(state)
  local retry = state.policy.retry
  return state.unrepeatable and 1 or retry and retry.times + 1 - (state.retries or 0)
end

--- Takes a request that a 500 of NGINX's own has led back to its location. It may yield.
---@param state State
---@return integer? status unless the request is to be sent again
function _M.after_error(state)
  if not state.must_wait then
    return state.timed_out and 504 or 500
  end
  ngx.update_time()
  local wait = state.policy.retry.backoff / 1000 * (1 + JITTER * math.random()) + SLACK_SECONDS
  ngx.sleep(math.max(0.001, min(wait, request_due(state.policy) - now())))
  state.must_wait, state.has_waited = nil, true
  return is_past(request_due(state.policy)) and 504 or nil
end

return _M
