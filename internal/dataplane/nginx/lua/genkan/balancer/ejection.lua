-- Rests an endpoint that keeps failing. All workers count together.
local limits = require("genkan.quotas.fair_dict").limits

local dict = limits.dict

-- A row of failures must fit into this time.
local MEMORY_SECONDS = 300

local _M = {}

local function keys_of(backend, endpoint)
  if not endpoint.resting_key then
    local name = backend.name .. " " .. endpoint.peer
    endpoint.resting_key = limits:key(backend.namespace, "resting " .. name)
    endpoint.failures_key = limits:key(backend.namespace, "failures " .. name)
  end
  return endpoint.resting_key, endpoint.failures_key
end

--- Reports whether an endpoint is resting.
---@param backend table
---@param endpoint table
---@return boolean
function _M.resting(backend, endpoint)
  return dict:get((keys_of(backend, endpoint))) ~= nil
end

--- Notes how an attempt ended.
---@param backend table
---@param endpoint table
---@param config { failures: integer, seconds: number }
---@param failed boolean? nil if there is no telling
function _M.record(backend, endpoint, config, failed)
  local resting, failures = keys_of(backend, endpoint)
  if failed then
    limits:charge()
  end
  if failed == nil or failed and (dict:incr(failures, 1, 0, MEMORY_SECONDS) or 0) < config.failures then
    return
  end
  dict:delete(failures)
  if failed and dict:add(resting, true, config.seconds) then
    ngx.log(ngx.WARN, "resting ", endpoint.peer, " of ", backend.name, " for ", config.seconds, " s after ",
      config.failures, " failures in a row")
  end
end

return _M
