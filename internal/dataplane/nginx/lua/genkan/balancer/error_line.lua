-- Names the route, the pod and the request in NGINX's errors about a backend, as one server block serves all hosts.
local error_line = require("genkan.ffi.error_line")
local template = require("genkan.request.template")

local describe = error_line.describe

local MAX_ROUTE = 350
local NO_ROUTE = error_line.route("")

local _M = {}

local function name_of(source)
  return source and source.name and source.name ~= "" and source.kind .. " " .. source.namespace .. "/" .. source.name or "default backend"
end

-- The text is kept with the route or the canary, from its first request on.
local function prepare(owner, state)
  local route = state.route
  local object = name_of(route.policy.source)
  if state.canary then
    object = name_of(state.canary.source) .. " (canary of " .. object .. ")"
  end
  local text = object .. " " .. state.host.name:gsub("^[^ ~]+ ", "") .. " " .. (route.path or route.exact or route.prefix or "")
  owner.error_text = error_line.route(template.escape(text, '[%c"]'):sub(1, MAX_ROUTE))
  return owner.error_text
end

--- Describes the attempt that begins.
---@param state State
---@param endpoint table
---@param again boolean? whether an attempt may have come before
function _M.describe(state, endpoint, again)
  local owner = state.route and (state.canary or state.route)
  describe(owner and (owner.error_text or prepare(owner, state)) or NO_ROUTE, endpoint.pod or "", again, state.id_text)
end

return _M
