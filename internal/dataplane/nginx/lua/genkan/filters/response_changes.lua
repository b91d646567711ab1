-- Sets, adds and removes headers of the response. It runs after the annotations' changes, and so has the last word.
local headers = require("genkan.request.headers")

---@type Filter
local _M = { name = "responseChanges", order = { response = 80 } }

function _M.prepare(list)
  for _, change in ipairs(list) do
    change.key = change.name:lower()
  end
  return list
end

function _M.response(_, list)
  for i = 1, #list do
    local change = list[i]
    if change.add then
      headers.add(change.name, change.key, change.value or "")
    else
      headers.set(change.name, change.key, change.value or "")
    end
  end
end

return _M
