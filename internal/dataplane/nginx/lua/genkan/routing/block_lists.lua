-- The ConfigMap's block-cidrs, block-user-agents and block-referers.
local address = require("genkan.net.address")

local var = ngx.var

local _M = {}

local function listed(patterns, value)
  for _, pattern in ipairs(patterns or {}) do
    if pattern.regex then
      local from, _, err = ngx.re.find(value, pattern.regex, "jo")
      if from or err then
        return true
      end
    elseif value:lower() == (pattern.text or "") then
      return true
    end
  end
end

--- Returns what the client is blocked by, if it is.
---@param settings table
---@return "header"|"address"|nil
function _M.check(settings)
  if not settings.blocks then
    return nil
  elseif settings.blockAddresses and address.holds(settings.blockAddresses, var.binary_remote_addr) then
    return "address"
  elseif listed(settings.blockAgents, var.http_user_agent or "") or listed(settings.blockReferers, var.http_referer or "") then
    return "header"
  end
end

return _M
