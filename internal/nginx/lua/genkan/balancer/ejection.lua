-- Rests an endpoint that keeps failing. All workers count together.
local dict = ngx.shared.genkan_limits

-- Failures further apart than this are not in a row.
local MEMORY_SECONDS = 300

local _M = {}

local function key_of(backend, endpoint)
  endpoint.health_key = endpoint.health_key or backend.name .. " " .. endpoint.peer
  return endpoint.health_key
end

--- Reports whether an endpoint is resting.
---@param backend table
---@param endpoint table
---@return boolean
function _M.resting(backend, endpoint)
  return dict:get("resting " .. key_of(backend, endpoint)) ~= nil
end

--- Notes how an attempt ended.
---@param backend table
---@param endpoint table
---@param config { failures: integer, seconds: number }
---@param failed boolean
function _M.record(backend, endpoint, config, failed)
  local key = key_of(backend, endpoint)
  if failed and (dict:incr("failures " .. key, 1, 0, MEMORY_SECONDS) or 0) < config.failures then
    return
  end
  dict:delete("failures " .. key)
  if failed and dict:add("resting " .. key, true, config.seconds) then
    ngx.log(ngx.WARN, "resting ", endpoint.peer, " of ", backend.name, " for ", config.seconds, " s after ",
      config.failures, " failures in a row")
  end
end

return _M
