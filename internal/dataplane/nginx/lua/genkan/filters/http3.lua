-- What HTTP/3 needs of a response. It runs last, so that an Alt-Svc from the backend or from any setting stands alone.
local boot = require("genkan.boot")
local http3 = require("genkan.http3")
local sockets = require("genkan.routing.sockets")

---@type Filter
local _M = { name = "http3", order = { response = 99 }, always = http3.ON, on_sign_in = true }

local function has_alt_svc()
  return ngx.header["Alt-Svc"] or boot.ownAltSvc and ngx.var.genkan_own_alt_svc == "1"
end

local function may_have_trailers(state)
  local scheme = state.endpoint and not state.to_error_page and state.policy.upstream.scheme
  return (scheme == "grpc" or scheme == "grpcs") and ngx.req.get_method() ~= "HEAD"
end

function _M.response(state)
  if state.host and sockets.current().https and not http3.excludes(state.host) and not has_alt_svc() then
    ngx.header["Alt-Svc"] = http3.alt_svc()
  end
  if http3.is_current() and may_have_trailers(state) then -- NGINX drops them after a body of known length
    ngx.header["Content-Length"] = nil
  end
end

function _M.explain()
  return {} -- it is told with the handshake
end

return _M
