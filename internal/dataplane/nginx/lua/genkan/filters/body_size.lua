-- Refuses a body that says it is too large. One that does not say is measured once
-- the request has passed every other check, or is bound by its profile.
local body_length = require("genkan.ffi.vars").body_length

---@type Filter
local _M = { name = "maxBody", order = { rewrite = 30 }, main_only = true }

function _M.request(state, limit)
  local length = body_length()
  if not length then
    state.body_unmeasured = not state.policy.upstream.bounded
  elseif length > limit then
    if not state.explanation then
      ngx.log(ngx.ERR, "client intended to send too large body: ", length, " bytes")
    end
    return 413
  end
end

return _M
