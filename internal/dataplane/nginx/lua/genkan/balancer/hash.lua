-- Takes the endpoint, or one of the group of endpoints, that a key hashes to.
local ring = require("genkan.balancer.ring")

---@type Picker
local _M = { description = "consistent hashing" }

-- The last group is filled up from the first endpoints.
local function groups_of(backend, size)
  backend.groups = backend.groups or {}
  if not backend.groups[size] then
    local endpoints, groups, names = backend.endpoints, {}, {}
    for number = 1, math.ceil(#endpoints / size) do
      groups[number], names[number] = {}, "set" .. number
      for i = 1, math.min(size, #endpoints) do
        groups[number][i] = endpoints[((number - 1) * size + i - 1) % #endpoints + 1]
      end
    end
    backend.groups[size] = { groups = groups, ring = ring.new(names) }
  end
  return backend.groups[size]
end

function _M.pick(backend, usable, state)
  local key, size = state.balancing.hashBy(state), state.balancing.subset
  if size then
    local subsets = groups_of(backend, size)
    local group = ring.find(subsets.ring, subsets.groups, key)
    local first = math.random(#group)
    for i = first, first + #group - 1 do
      local endpoint = group[i % #group + 1]
      if not usable or usable(endpoint) then
        return endpoint
      end
    end
  end
  return ring.find(ring.of(backend), backend.endpoints, key, usable)
end

return _M
