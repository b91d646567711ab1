-- Takes the endpoint with the fewest requests under way, over all workers.
local counters = require("genkan.quotas.counters")

-- Among more endpoints than this, the best of this many is as good and costs less.
local MAX_COMPARED = 16

---@type Picker
local _M = { description = "least connections" }

local function key_of(backend, endpoint)
  endpoint.load_key = endpoint.load_key or counters.key("load " .. backend.name .. " " .. endpoint.peer)
  return endpoint.load_key
end

function _M.pick(backend, usable)
  local endpoints = backend.endpoints
  local best, least, compared = nil, math.huge, 0
  backend.cursor = backend.cursor % #endpoints + 1 -- ties go round
  for i = 1, #endpoints do
    local endpoint = endpoints[(backend.cursor + i) % #endpoints + 1]
    if not usable or usable(endpoint) then
      local load = counters.get(key_of(backend, endpoint))
      if load < least then
        best, least = endpoint, load
      end
      compared = compared + 1
      if least == 0 or compared == MAX_COMPARED then
        break
      end
    end
  end
  if best then
    counters.take(key_of(backend, best), backend.namespace)
  end
  return best
end

function _M.done(backend, endpoint)
  counters.release(key_of(backend, endpoint), backend.namespace)
end

return _M
