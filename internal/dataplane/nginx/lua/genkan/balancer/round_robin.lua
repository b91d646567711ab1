-- Takes the endpoints in turn.
---@type Picker
local _M = { description = "round robin" }

function _M.pick(backend, usable)
  local endpoints = backend.endpoints
  local count = #endpoints
  local cursor = backend.cursor % count + 1
  if not usable then
    backend.cursor = cursor
    return endpoints[cursor]
  end
  for _ = 1, count do
    if usable(endpoints[cursor]) then
      backend.cursor = cursor
      return endpoints[cursor]
    end
    cursor = cursor % count + 1
  end
end

return _M
