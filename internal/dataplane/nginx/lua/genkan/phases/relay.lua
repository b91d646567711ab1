-- Passes a call to an auth service through a location, for a raw auth-snippet or for proxy-ssl settings.
-- The call arrives looking like the client's request, so that the snippet's variables mean what they should.
local address = require("genkan.net.address")
local boot = require("genkan.boot")
local pools = require("genkan.balancer.pools")
local store = require("genkan.store")
local values = require("genkan.store.values")
local vars = require("genkan.ffi.vars")

local var = ngx.var

local _M = {}

--- The rewrite phase of the relay's server, which only workers can reach.
function _M.enter()
  local profile, client = var.http_x_genkan_profile, var.http_x_real_ip or ""
  local key_pair = var.http_x_genkan_key_pair
  store.sync()
  if not boot.profiles[profile] or ngx.req.is_internal() or not values.load({ key_pair }) then
    return ngx.exit(ngx.HTTP_SERVICE_UNAVAILABLE)
  end
  if key_pair then
    pools.present(pools.key_pair(key_pair))
    ngx.req.clear_header("X-Genkan-Key-Pair")
  end
  for name, value in pairs(ngx.decode_args(var.http_x_genkan_route or "")) do
    var[name] = value
  end
  ngx.req.clear_header("X-Genkan-Route")
  vars.override("remote_addr", client)
  vars.override("binary_remote_addr", address.parse(client) or "")
  vars.override("scheme", var.http_x_genkan_scheme)
  return ngx.exec("@" .. profile)
end

return _M
