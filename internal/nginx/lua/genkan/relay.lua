-- Passes a call to an auth service through a location with a raw auth-snippet.
-- The call arrives looking like the client's request, so that the snippet's variables mean what they should.
local address = require("genkan.address")
local boot = require("genkan.boot")
local vars = require("genkan.vars")

local var = ngx.var

local _M = {}

--- The rewrite phase of the relay's server, which only workers can reach.
function _M.enter()
  local profile, client = var.http_x_genkan_profile, var.http_x_real_ip or ""
  if not boot.profiles[profile] or ngx.req.is_internal() then
    return ngx.exit(ngx.HTTP_SERVICE_UNAVAILABLE)
  end
  vars.override("remote_addr", client)
  vars.override("binary_remote_addr", address.parse(client) or "")
  vars.override("scheme", var.http_x_genkan_scheme)
  return ngx.exec("@" .. profile)
end

return _M
