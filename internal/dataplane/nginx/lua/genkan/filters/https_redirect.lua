-- Sends plain requests to HTTPS.
local boot = require("genkan.boot")
local vars = require("genkan.ffi.vars")

local var = ngx.var

---@type Filter
local _M = { name = "httpsRedirect", order = { rewrite = 80 } }

function _M.request(state, config)
  if vars.get("pass_access_scheme") ~= "http" or state.route.action == "addSlash" then
    return nil
  end
  local authority, uri = var.best_http_host, var.request_uri
  local host = authority:match("^%[.-%]") or authority:match("^[^:]*")
  if not config.keepSlash then -- as ingress-nginx does
    uri = uri:gsub("/$", "")
  end
  return state.settings.redirectCode, "https://" .. host .. (state.policy.portInRedirects and ":" .. boot.httpsPort or "") .. uri
end

return _M
