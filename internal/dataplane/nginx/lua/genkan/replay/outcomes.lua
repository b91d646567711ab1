-- Numbers the ways in which a request can end, so that each is described once and not for every request.
-- There are as many as the model has routes and answers, however long the log is.
local _M = {}

local numbers, count, untold = {}, 0, {}

local function below(node, key)
  local child = node[key]
  if not child then
    child = {}
    node[key] = child
  end
  return child
end

local function choices_of(route)
  local names = {}
  for _, other in ipairs(route.canaries or route.split_from and route.split_from.split or {}) do
    names[#names + 1] = other.backend
  end
  return names[1] and names
end

-- The fields are those of the type Outcome in Go.
local function describe(state, status, step, doubts, moved)
  local route, policy = state.route or {}, state.policy or {}
  local errors = policy.errors or {}
  return {
    host = state.host.name, source = policy.source, path = route.path, action = route.action,
    status = status, step = status and step, moved = moved, doubts = doubts,
    backend = not status and state.backend.name or nil, own = route.backend, choices = choices_of(route),
    unmatched = not route.service and not route.action and not state.host.scope and state.route ~= nil,
    canaries = route.canaries ~= nil, fallback = policy.fallback, errorCodes = errors.codes, errorBackend = errors.backend,
    globalErrors = policy.globalErrors, maxBody = policy.maxBody,
  }
end

--- Returns the number of the way in which a request has ended.
---@param state State
---@param status integer? nil if the backend would get the request
---@param step string the last that ran
---@param doubts string what could not be run or was not known, each followed by a space
---@param moved boolean whether the Location differs from the logged one
---@return integer
function _M.number(state, status, step, doubts, moved)
  local node = below(below(below(below(numbers, state.route or state.host), status or state.backend), step), doubts)
  if not node[moved] then
    untold[#untold + 1] = describe(state, status, step, doubts, moved)
    node[moved], count = count, count + 1
  end
  return node[moved]
end

--- Returns the descriptions that are new since the last call, in the order of their numbers.
---@return table[]?
function _M.take_new()
  local new = untold[1] and untold
  untold = {}
  return new
end

return _M
