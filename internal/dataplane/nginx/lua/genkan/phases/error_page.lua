-- Has a backend write an error page, or sends the client to sign in.
local answer = require("genkan.request.answer")
local backends = require("genkan.balancer.backends")
local boot = require("genkan.boot")
local errors = require("genkan.request.errors")
local headers = require("genkan.request.headers")
local request = require("genkan.request")

local var = ngx.var

local _M = {}

local function fetch(state, status)
  local policy = state.policy
  state.next_location, state.failed_with = nil, status or nil
  local sign_in = status == 401 and answer.sign_in(state)
  if sign_in then
    return answer.send(state, 302, sign_in)
  end
  local own, shared = policy.errors and policy.errors.backend, state.settings.defaultBackend
  local backend = (policy.errors or policy.globalErrors)
    and (own and backends.ready(backends.get(own)) or shared and backends.ready(backends.get(shared)))
  if not backend then
    return ngx.exit(ngx.HTTP_NOT_FOUND)
  end
  -- Only a body that was read whole can be sent again; a refused one must not be read at all.
  if state.endpoint and not policy.upstream.streamed then
    var.genkan_error_length = var.content_length
  end
  if not pcall(ngx.req.discard_body) then -- it throws at a malformed chunk
    return ngx.exit(ngx.HTTP_BAD_REQUEST)
  end
  headers.restore(state)
  local route = state.route or {}
  state.backend, state.balancing, state.endpoint, state.cookie = backend, nil, nil, nil
  state.to_error_page = true
  var.namespace, var.ingress_name = policy.source.namespace or "", policy.fromIngress or policy.source.name or ""
  var.service_name, var.service_port = route.service or "", route.port or ""
  var.proxy_upstream_name, state.label = backend.label, backend.label
  ngx.req.set_uri("/")
end

local function has_page(policy, status)
  return status == 401 -- for auth-signin
    or policy.errors and policy.errors.listed[status] or policy.globalErrors and boot.errorPages[tostring(status)]
end

--- The rewrite phase of the location that error_page leads to for one status.
---@param status integer? a template of an earlier release gives none
function _M.fetch(status)
  local state = request.current()
  local policy = state and state.policy
  if not policy then
    return ngx.exit(status or ngx.HTTP_NOT_FOUND)
  elseif state.intercepted then
    return errors.raise(state, state.failed_with)
  elseif status and not has_page(policy, status) then
    return ngx.exit(status)
  end
  return fetch(state, status or request.upstream_status() or not policy.errors and 401)
end

--- The rewrite phase of the locations for any status.
function _M.fetch_any()
  local state = request.after_exec()
  if not state then
    return ngx.exit(ngx.HTTP_NOT_FOUND)
  end
  local challenges = state.intercepted and state.intercepted.challenges or {}
  for _, challenge in ipairs(type(challenges) == "table" and challenges or { challenges }) do
    headers.challenge(state, challenge)
  end
  state.intercepted, var.genkan_error_code = nil, state.failed_with
  return fetch(state, state.failed_with)
end

return _M
