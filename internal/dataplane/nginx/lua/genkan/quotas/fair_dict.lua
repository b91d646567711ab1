-- A shared dict that all namespaces fill. NGINX would evict whoever's entry is oldest, so
-- room is made long before that, at the cost of the namespaces that hold most.
local excess = require("genkan.quotas.excess")

local md5_bin, sub = ngx.md5_bin, string.sub

-- A key is a digest and its namespace. At this length, a key with a number takes one slot.
local DIGEST, MAX_OWNER, SLOT = 16, 36, 128
local PAGE = 4096
-- Eviction is due once this part of the dict may be in use, and leaves at most the second.
local HIGH, LOW = 0.75, 0.5

---@class FairDict
---@field dict table
---@field resource string as in genkan.quotas.excess
---@field texts boolean? whether the values are strings, and so differ in size
local FairDict = {}
FairDict.__index = FairDict

local function owner_of(namespace)
  return #namespace <= MAX_OWNER and namespace or sub(namespace, 1, MAX_OWNER - 9) .. "~" .. sub(ngx.md5(namespace), 1, 8)
end

--- Returns the key of a namespace's entry.
---@param namespace string
---@param text string tells the entry from all others, of any namespace
---@return string
function FairDict.key(_, namespace, text)
  return md5_bin(text) .. owner_of(namespace)
end

-- Rounds as NGINX's allocator does.
local function size_of(text)
  local size = SLOT + #(text or "")
  return size > PAGE / 2 and math.ceil(size / PAGE) * PAGE or 2 ^ math.ceil(math.log(size, 2) - 1e-9)
end

-- Returns the most that each may keep, so that together they keep no more than the total.
local function fair_share(used, total)
  local sizes = {}
  for _, size in pairs(used) do
    sizes[#sizes + 1] = size
  end
  table.sort(sizes)
  for i, size in ipairs(sizes) do
    local share = total / (#sizes - i + 1)
    if size > share then
      return share
    end
    total = total - size
  end
  return math.huge
end

local function evict(self)
  local dict, used, sizes, total = self.dict, {}, {}, 0
  dict:flush_expired()
  local keys = dict:get_keys(0) -- the least recently used first
  for i = 1, #keys do
    if #keys[i] >= DIGEST then
      local owner, size = sub(keys[i], DIGEST + 1), self.texts and size_of((dict:get(keys[i]))) or SLOT
      sizes[i], used[owner], total = size, (used[owner] or 0) + size, total + size
    else
      sizes[i] = 0
    end
  end
  local share, dropped = fair_share(used, dict:capacity() * LOW), {}
  for i = 1, share < math.huge and #keys or 0 do
    local owner = sub(keys[i], DIGEST + 1)
    if sizes[i] > 0 and used[owner] > share then
      dict:delete(keys[i])
      used[owner], total, dropped[owner] = used[owner] - sizes[i], total - sizes[i], (dropped[owner] or 0) + 1
    end
  end
  for owner, count in pairs(dropped) do
    excess.note(self.resource, owner, count)
  end
  dict:set("room", dict:capacity() * HIGH - total)
  dict:delete("evicting")
end

--- Call it for each entry that may be new.
---@param text string? its value, if that is a string
function FairDict:charge(text)
  local room = self.dict:incr("room", text and -size_of(text) or -SLOT, 0)
  if (room or 0) <= 0 and self.dict:add("evicting", true, 2) then
    evict(self)
  end
end

return {
  limits = setmetatable({ dict = ngx.shared.genkan_limits, resource = "limit_clients" }, FairDict),
  auth = setmetatable({ dict = ngx.shared.genkan_auth, resource = "auth_cache", texts = true }, FairDict),
}
