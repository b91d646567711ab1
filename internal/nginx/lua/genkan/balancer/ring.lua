-- A consistent hash ring. Its points are placed as NGINX's `hash ... consistent` and
-- ingress-nginx place theirs, so keys and cookies keep their pods through a migration.
local bit = require("bit")

local band, rshift, char, floor = bit.band, bit.rshift, string.char, math.floor
local crc32 = ngx.crc32_long

local POINTS_PER_NODE = 160
-- A point holds its hash and its node's number in one double.
local NODES = 2 ^ 20

local _M = {}

--- Builds a ring.
---@param names string[]
---@return number[]
function _M.new(names)
  local points = {}
  for number, name in ipairs(names) do
    local hash = 0
    for _ = 1, POINTS_PER_NODE do
      hash = crc32(name .. char(band(hash, 255), band(rshift(hash, 8), 255), band(rshift(hash, 16), 255), rshift(hash, 24)))
      points[#points + 1] = hash * NODES + number
    end
  end
  table.sort(points)
  return points
end

--- Returns the ring of a backend's endpoints, built at first use.
---@param backend table
---@return number[]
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
---@param points number[]
---@param nodes T[]
---@param key string
---@param usable (fun(node: T): boolean)?
---@return T?
function _M.find(points, nodes, key, usable)
  local wanted, low, high = crc32(key) * NODES, 1, #points + 1
  while low < high do
    local middle = floor((low + high) / 2)
    if points[middle] < wanted then
      low = middle + 1
    else
      high = middle
    end
  end
  local refused = usable and {}
  for i = low - 1, low + #points - 2 do
    local node = nodes[points[i % #points + 1] % NODES]
    if not usable or not refused[node] and usable(node) then
      return node
    end
    refused[node] = true
  end
end

return _M
