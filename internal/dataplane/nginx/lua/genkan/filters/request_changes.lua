-- Sets, adds and removes headers of the request. It runs after the annotations' changes, and so has the last word.
local changes = require("genkan.request.changes")

---@type Filter
local _M = { name = "requestChanges", order = { access = 42 } }

function _M.prepare(list)
  for _, change in ipairs(list) do
    change.key = change.name:lower()
    list.in_variables = list.in_variables or changes.VARIABLES[change.key]
  end
  return list
end

function _M.needs_location(list)
  return list.in_variables ~= nil -- to put them back
end

function _M.request(state, list)
  for i = 1, #list do
    local change = list[i]
    changes.set(state, change.name, change.key, change.value or "", change.add)
  end
end

return _M
