-- A raw snippet's auth_request or mirror may lead to another route of its host. Such a subrequest
-- has a state of its own, but NGINX lets it share the variables and headers of the request that made it.
local ctx = require("genkan.ffi.ctx")

local var = ngx.var

-- What routing sets, and what the request that waits for the subrequest will still read.
local SHARED = {}
for name in ([[
  genkan_upstream_host genkan_connection genkan_repeated_headers genkan_target genkan_unbroken
  genkan_ssl_name genkan_ssl_certificate genkan_ssl_key proxy_upstream_name proxy_alternative_upstream_name
  namespace ingress_name service_name service_port location_path
]]):gmatch("%S+") do
  SHARED[#SHARED + 1] = name
end

---@class (partial) State
---@field parent_variables string[]? the values that the shared variables had before the subrequest

local _M = {}

--- Returns the state of the current subrequest.
---@param parent State
---@return State
function _M.state(parent)
  local id = ctx.request_key()
  parent.children = parent.children or {}
  parent.children[id] = parent.children[id]
    or { parent = parent, host = parent.host, settings = parent.settings, raw_server = parent.raw_server }
  return parent.children[id]
end

--- Notes the shared variables, before the subrequest changes them.
---@param state State
function _M.save_variables(state)
  if not state.parent_variables then
    state.parent_variables = {}
    for i, name in ipairs(SHARED) do
      state.parent_variables[i] = var[name] or ""
    end
  end
end

--- Gives them back, once the subrequest has its answer.
---@param state State
function _M.restore_variables(state)
  for i, value in ipairs(state.parent_variables or {}) do
    var[SHARED[i]] = value
  end
end

return _M
