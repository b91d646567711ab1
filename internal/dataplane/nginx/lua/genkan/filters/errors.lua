-- Replaces a backend's response with an error page, as proxy_intercept_errors does.
local errors = require("genkan.request.errors")
local request = require("genkan.request")

---@type Filter
local _M = { name = "errors", order = { response = 1 }, prepare = errors.prepare }

function _M.needs_location()
  return true -- for its error_page
end

function _M.explain()
  return {} -- phases/explain.lua lists the pages, whoever catches the errors
end

local function is_backends(state, status)
  return state.endpoint and not state.answered and request.upstream_status() == status
end

function _M.response(state, config)
  local status = ngx.status
  if config.intercepted and config.intercepted[status] and not state.failed_with and is_backends(state, status) then
    return errors.intercept(state, status)
  end
end

return _M
