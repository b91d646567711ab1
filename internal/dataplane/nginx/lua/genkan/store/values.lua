-- Large fields that many routes may use. A host names them, and a worker prepares each once.
local store = require("genkan.store")

local get = store.reader("values", function(entry)
  return entry
end)

local _M = {}

--- Reports whether all of these values are at hand. They then stay so until the next store.sync.
---@param names string[]?
---@return boolean
function _M.load(names)
  for _, name in ipairs(names or {}) do
    if not get(name) then
      return false
    end
  end
  return true
end

--- Returns a field's content, prepared, whether the field holds it or names it.
---@generic T
---@param field table|string|nil
---@param prepare fun(content: table): T
---@return T?
function _M.get(field, prepare)
  if type(field) ~= "string" then
    return field and prepare(field)
  end
  local entry = get(field)
  if not entry.prepared then
    entry.prepared, entry.content = prepare(entry.content), nil
  end
  return entry.prepared
end

return _M
