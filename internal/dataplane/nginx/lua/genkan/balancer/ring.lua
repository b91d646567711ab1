-- A consistent hash ring. Its points are placed as NGINX's `hash ... consistent` and
-- ingress-nginx place theirs, so keys and cookies keep their pods through a migration.
local array = require("genkan.ffi.array")
local bit = require("bit")
local traces = require("genkan.traces")

local band, bxor, rshift = bit.band, bit.bxor, bit.rshift
local ceil, floor, max, min = math.ceil, math.floor, math.max, math.min
local crc32 = ngx.crc32_long

-- Past MAX_POINTS, each node gets fewer.
local POINTS_PER_NODE, MAX_POINTS = 160, 1600000
-- A point holds its hash and its node's number in one double.
local NODES, HASHES = 2 ^ 20, 2 ^ 32

---@class Ring
---@field points ffi.cdata* in order, from 0
---@field count integer

-- A node's next point is the CRC-32 of its name and its last point. ngx.crc32_long cannot
-- go on from the name's, and a string for each point would take most of the time.
local CRC_STEPS = array.int32(256)
for byte = 0, 255 do
  local crc = byte
  for _ = 1, 8 do
    crc = bxor(rshift(crc, 1), band(crc, 1) * 0xedb88320)
  end
  CRC_STEPS[byte] = crc
end

local function crc_step(crc)
  return bxor(rshift(crc, 8), CRC_STEPS[band(crc, 255)])
end

-- Hashes are spread evenly, so dealing them into buckets leaves each point close to its place.
local function sort(hashes, count, per_node)
  local buckets = floor(count / 2) + 1
  local scale, starts, points = buckets / HASHES, array.int32(buckets + 1), array.double(count)
  for i = 0, count - 1 do
    local following = floor(hashes[i] * scale) + 1
    starts[following] = starts[following] + 1
  end
  for bucket = 1, buckets do
    starts[bucket] = starts[bucket] + starts[bucket - 1]
  end
  for i = 0, count - 1 do
    local bucket = floor(hashes[i] * scale)
    points[starts[bucket]], starts[bucket] = hashes[i] * NODES + floor(i / per_node) + 1, starts[bucket] + 1
  end
  for i = 1, count - 1 do
    local point, at = points[i], i
    while at > 0 and points[at - 1] > point do
      points[at], at = points[at - 1], at - 1
    end
    points[at] = point
  end
  return points
end

-- A binary search with no branch in its loop, as each outcome of one would get a trace of its own.
local function first_from(points, count, wanted)
  local low = 0
  traces.split()
  while count > 0 do
    local half = ceil(count / 2)
    low, count = low + half * max(0, min(1, wanted - points[low + half - 1])), count - half
  end
  return low
end

local _M = {}

--- Builds a ring.
---@param names string[]
---@return Ring
function _M.new(names)
  local per_node = math.max(1, math.min(POINTS_PER_NODE, floor(MAX_POINTS / #names)))
  local count = #names * per_node
  local hashes = array.uint32(count)
  for number, name in ipairs(names) do
    local after_name, hash = bit.bnot(crc32(name)), 0
    for i = (number - 1) * per_node, number * per_node - 1 do
      hash = bit.bnot(crc_step(crc_step(crc_step(crc_step(bxor(after_name, hash))))))
      hashes[i] = hash % HASHES
    end
  end
  return { points = sort(hashes, count, per_node), count = count }
end

--- Returns the ring of a backend's endpoints, built at first use.
---@param backend table
---@return Ring
function _M.of(backend)
  if not backend.ring then
    local names = {}
    for i, endpoint in ipairs(backend.endpoints) do
      names[i] = endpoint.address .. ":" .. endpoint.port
    end
    backend.ring = _M.new(names)
  end
  return backend.ring
end

--- Returns the first node at or after a key's place that `usable` accepts.
---@generic T
---@param ring Ring
---@param nodes T[]
---@param key string
---@param usable (fun(node: T): boolean)?
---@return T?
function _M.find(ring, nodes, key, usable)
  local points, count = ring.points, ring.count
  local low = first_from(points, count, crc32(key) * NODES)
  if not usable then
    return nodes[points[low % count] % NODES]
  end
  local refused, left = {}, #nodes
  for i = low, low + count - 1 do
    local node = nodes[points[i % count] % NODES]
    if not refused[node] and usable(node) then
      return node
    elseif not refused[node] then
      refused[node], left = true, left - 1
    end
    if left == 0 then
      return nil
    end
  end
end

return _M
