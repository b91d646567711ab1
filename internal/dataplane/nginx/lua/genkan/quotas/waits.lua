-- Shares out a worker's room for requests that wait for something besides their backend.
-- A namespace may take a place while it holds fewer than are free, so it never gets more
-- than half, and there is always room for one that holds none.
local boot = require("genkan.boot")
local excess = require("genkan.quotas.excess")
local request = require("genkan.request")

-- A waiting request has two connections, and the rest are for those that do not wait.
local PLACES = math.max(boot.connections / 4, 2)

---@class (partial) State
---@field waits_for string? the namespace whose place the request holds while it waits

local _M = { FULL = "too many of the namespace's requests are waiting" }

-- Each copy of a request runs in a timer, of which NGINX allows 256 at once. None takes longer than this.
local COPIES, COPY_SECONDS = math.min(PLACES, 192), 60

local function new_room(resource, places)
  return { resource = resource, free = places or PLACES, held = {} }
end

local calls, mirrors, copies = new_room("waiting_requests"), new_room("mirrors"), new_room("mirrors", COPIES)
local copies_under_way, copies_checked_at = {}, 0

local function take(room, namespace)
  local held = room.held[namespace] or 0
  if held >= room.free then
    return excess.note(room.resource, namespace)
  end
  room.held[namespace], room.free = held + 1, room.free - 1
  return true
end

local function give_back(room, namespace)
  local held = room.held[namespace] - 1
  room.held[namespace], room.free = held > 0 and held or nil, room.free + 1
end

local function stop_waiting(state)
  if state.waits_for then
    give_back(calls, state.waits_for)
    state.waits_for = nil
  end
end

--- Calls a function that yields, if a namespace has a place left.
---@generic T
---@param state State
---@param namespace string
---@param wait fun(...): T?, string?
---@return T?, string? err
function _M.run_for(state, namespace, wait, ...)
  if state.waits_for then
    return wait(...)
  end
  if not take(calls, namespace) then
    return nil, _M.FULL
  end
  state.waits_for = namespace
  request.defer(state, stop_waiting) -- NGINX may end the request meanwhile
  local result, err = wait(...)
  stop_waiting(state)
  return result, err
end

--- Is run_for with the namespace of the request's route.
---@generic T
---@param state State
---@param wait fun(...): T?, string?
---@return T?, string? err
function _M.run(state, wait, ...)
  return _M.run_for(state, state.policy and state.policy.source.namespace or "", wait, ...)
end

--- Reports whether the request may be mirrored. Its place is held until the copy has been answered too.
---@param state State
---@return boolean?
function _M.may_mirror(state)
  local namespace = state.policy.source.namespace
  if take(mirrors, namespace) then
    request.defer(state, function()
      give_back(mirrors, namespace)
    end)
    return true
  end
end

--- Gives a copy's place back.
---@param place table
function _M.end_copy(place)
  if copies_under_way[place] then
    copies_under_way[place] = nil
    give_back(copies, place.namespace)
  end
end

--- Returns a place for a copy that outlives its request, if the namespace has one left.
---@param namespace string
---@return table?
function _M.begin_copy(namespace)
  if ngx.now() > copies_checked_at + COPY_SECONDS then -- for those whose timer NGINX has dropped
    copies_checked_at = ngx.now()
    for place in pairs(copies_under_way) do
      if ngx.now() > place.since + COPY_SECONDS then
        _M.end_copy(place)
      end
    end
  end
  if take(copies, namespace) then
    local place = { namespace = namespace, since = ngx.now() }
    copies_under_way[place] = true
    return place
  end
end

return _M
