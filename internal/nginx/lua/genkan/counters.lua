-- Counts of requests under way, which all workers share.
local boot = require("genkan.boot")
local request = require("genkan.request")

local dict = ngx.shared.genkan_counters
local meta = ngx.shared.genkan

-- A count that falls to zero lingers this long. Deleting it at once could lose another worker's step.
local IDLE_SECONDS, BUSY_SECONDS = 60, 7 * 24 * 3600

local _M = {}

--- A worker that crashed never counted its requests down, so its successor starts all counts anew.
function _M.init_worker()
  local id = ngx.worker.id()
  if not id then
    return
  end
  if meta:get("worker " .. id) == boot.generation then
    dict:flush_all()
  end
  meta:safe_set("worker " .. id, boot.generation)
end

--- Returns a count.
---@param key string
---@return integer
function _M.get(key)
  return dict:get(key) or 0
end

--- Takes one off a count.
---@param key string
function _M.release(key)
  local count = dict:incr(key, -1)
  if count and count < 0 then -- it was flushed meanwhile
    dict:incr(key, 1)
  elseif count == 0 then
    dict:expire(key, IDLE_SECONDS)
  end
end

--- Adds one to a count, and returns it.
---@param key string
---@return integer
function _M.take(key)
  local count = dict:incr(key, 1, 0, BUSY_SECONDS) or 1
  if count == 1 then
    dict:expire(key, BUSY_SECONDS)
  end
  return count
end

--- Adds one to a count until the request ends, and returns it.
---@param state State
---@param key string
---@return integer
function _M.hold(state, key)
  request.defer(state, function()
    _M.release(key)
  end)
  return _M.take(key)
end

return _M
