-- Verifies the client's certificate. The handshake only asked for it.
local answer = require("genkan.request.answer")
local headers = require("genkan.request.headers")
local openssl = require("genkan.ffi.openssl")
local template = require("genkan.request.template")
local timed_regex = require("genkan.routing.timed_regex")
local values = require("genkan.store.values")

local var = ngx.var

---@type Filter
local _M = { name = "clientAuth", order = { host = 10 }, side_effects = true, main_only = true, guards_snippet = true }

function _M.prepare(config)
  config.errorPage = template.line(config.errorPage)
  config.authority = values.get(config.authority, function(authority)
    return authority
  end)
  return config
end

-- The failures that say only that the CA is not ours.
local UNKNOWN_CA = [[^FAILED:(?:self.signed certificate|unable to get local issuer|unable to verify the first|certificate not trusted)]]

local function set_header(state, name, value)
  headers.replace(state, name, name, value or "")
end

local function passes(config, result)
  return result == "SUCCESS"
    or config.mode == "any"
    or result == "NONE" and config.mode ~= "on"
    or config.mode == "optional_no_ca" and ngx.re.find(result, UNKNOWN_CA, "jo")
end

function _M.request(state, config)
  local result = var.ssl_client_verify
  if not result and config.abort and config.mode == "on" then -- there was no handshake
    return answer.disconnect()
  elseif result and config.mode ~= "off" then
    -- The handshake was for another host, or under another CA, so its result says nothing here.
    -- With no name and no certificate there is no result, and a new connection would be no different.
    if openssl.session_context() ~= config.id and (result ~= "NONE" or var.ssl_server_name) then
      if ngx.req.http_version() < 2 then -- HTTP/2 forbids the header, and its clients connect anew without it
        ngx.header["Connection"] = "close"
      end
      return 421
    elseif not passes(config, result) then
      if config.abort then
        return answer.disconnect()
      elseif config.errorPage then
        return 302, config.errorPage(state)
      end
      return result == "NONE" and 496 or 495 -- NGINX's codes for its 400 pages about certificates
    end
  end
  local subject = config.mode ~= "off" and var.ssl_client_s_dn or nil
  if config.subject and not timed_regex.find(state, subject or "", config.subject, "jo") then
    return 403, nil, "client certificate unauthorized"
  end
  set_header(state, "ssl-client-verify", config.mode == "off" and result and "NONE" or result)
  set_header(state, "ssl-client-subject-dn", subject)
  set_header(state, "ssl-client-issuer-dn", subject and var.ssl_client_i_dn)
  set_header(state, "ssl-client-cert", config.forward and subject and var.ssl_client_escaped_cert or nil)
end

return _M
