-- Answers for a route whose protection cannot be applied.
local answer = require("genkan.request.answer")

---@type Filter
local _M = { name = "closed", order = { host = 20, rewrite = 40 }, guards_snippet = true }

local DISCONNECT = 444 -- as in model.Disconnect

function _M.request(state, status)
  return status == DISCONNECT and not state.explanation and answer.disconnect() or status
end

return _M
