-- A host with many routes is stored in parts, each a run of its routes or of its policies. A part never changes, and is
-- there for as long as a host lists it. Its routes name their policies by IDs, which never stand for another content.
local cjson = require("cjson")
local store = require("genkan.store")

local _M = {}

--- Returns a host's parts by name, or nil if one is gone, as when the host has changed just now.
---@param host table as it is stored
---@param known table<string, table> parts that need no decoding
---@return table<string, table>?
function _M.load(host, known)
  local parts = {}
  for _, names in ipairs({ host.policyParts or {}, host.routeParts }) do
    for _, name in ipairs(names) do
      local text = not known[name] and store.text("parts", name)
      parts[name] = known[name] or text and cjson.decode(text)
      if not parts[name] then
        return nil
      end
    end
  end
  return parts
end

--- Joins one list of each of these parts.
---@param parts table<string, table>
---@param names string[]?
---@param field "routes"|"policies"|"ids"
---@return table
function _M.join(parts, names, field)
  local all = {}
  for _, name in ipairs(names or {}) do
    local list = parts[name][field]
    table.move(list, 1, #list, #all + 1, all)
  end
  return all
end

local function renumber(routes, numbers)
  for _, route in ipairs(routes) do
    route.policy = numbers[route.policy] or 0
    for _, backend in ipairs(route.backends or {}) do
      backend.policy = numbers[backend.policy]
    end
    renumber(route.nested or {}, numbers)
  end
end

--- Returns a host as the model has it, and the numbers of its policies by their IDs if it is stored in parts.
---@param name string
---@return table? host, table<integer, integer>? numbers
function _M.whole_host(name)
  local text = store.text("hosts", name)
  local host = text and cjson.decode(text)
  if not (host and host.routeParts) then
    return host
  end
  local parts = _M.load(host, {})
  if not parts then
    assert(store.text("hosts", name) ~= text, "a part of the host is missing")
    return _M.whole_host(name)
  end
  local numbers = {}
  for number, id in ipairs(_M.join(parts, host.policyParts, "ids")) do
    numbers[id] = number
  end
  for _, part in pairs(parts) do
    renumber(part.routes or {}, numbers)
  end
  host.routes, host.policies = _M.join(parts, host.routeParts, "routes"), host.policyParts and _M.join(parts, host.policyParts, "policies")
  host.routeParts, host.policyParts = nil, nil
  return host, numbers
end

return _M
