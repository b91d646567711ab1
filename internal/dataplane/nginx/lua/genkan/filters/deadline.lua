-- Bounds a whole exchange. balancer/attempts.lua keeps the time; this file has the request pass there, and words the answer.
local balancer = require("genkan.balancer")

---@type Filter
local _M = { name = "deadline", order = { access = 46, response = 5 }, main_only = true }

function _M.needs_location()
  return true -- for the log phase
end

function _M.request(state)
  balancer.supervise(state)
end

function _M.explain()
  return {}
end

function _M.response(state)
  local status = ngx.status
  if status == 101 then -- the exchange is over, and a WebSocket begins
    state.due = nil
  elseif state.timed_out and (status == 500 or status == 502) then -- NGINX knows only that the attempt was stopped
    state.timed_out = nil
    return ngx.exit(ngx.HTTP_GATEWAY_TIMEOUT)
  end
end

return _M
