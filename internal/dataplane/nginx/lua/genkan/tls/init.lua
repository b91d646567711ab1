-- The handshake: which certificate to show, and which to ask for.
local boot = require("genkan.boot")
local certificates = require("genkan.tls.certificates")
local clienthello = require("ngx.ssl.clienthello")
local hosts = require("genkan.routing.hosts")
local http3 = require("genkan.http3")
local listeners = require("genkan.routing.listeners")
local openssl = require("genkan.ffi.openssl")
local ports = require("genkan.routing.ports")
local settings = require("genkan.store.settings")
local ssl = require("ngx.ssl")
local store = require("genkan.store")
local traces = require("genkan.traces")

local name_in_hello, server_name = traces.wrap(clienthello.get_client_hello_server_name, ""), traces.wrap(ssl.server_name, "")

local SERVER_ORDER = { preferServer = true }

local _M = { knows_ciphers = openssl.knows_ciphers }

-- Returns the host for the name that the client has sent, the host that has its certificate, and whether to refuse the name.
local function host_on(listener, current, sni)
  if listener then
    local match = listeners.for_sni(listener, sni)
    return match.host, match.tls, match.unnamed and (current.rejectHandshake or not listener.shared)
  end
  local name = hosts.from_sni(sni)
  local named = name and hosts.named(name)
  local host = named or hosts.default()
  return host, host, not named and current.rejectHandshake
end

-- While the HTTPS port has hosts that HTTP/3 excludes, TCP comes through a Unix socket, and only QUIC to the port itself.
local function is_excluded_quic(host)
  return http3.ON and http3.excludes(host) and ssl.server_port() == boot.httpsPort
end

local function host_for(sni)
  local current = settings.get()
  local host, owner, refused = host_on(ports.of_handshake(current), current, sni)
  return host, owner, refused or is_excluded_quic(host)
end

local function own_certificate(host, sni)
  local by_name, name = host.certificates, host.certificates and hosts.from_sni(sni)
  return name and (by_name[name] or by_name[name:gsub("^[^.]+", "*")]) or host.certificate
end

local function certificate_name(host, sni)
  return own_certificate(host, sni) or hosts.default().certificate
end

-- A temporary NGINX has no ports, and goes by what the compiler expects.
local function explain_http3(listener, host)
  local status = boot.http3 or settings.get().http3
  if not status or status.obstacle then
    return status
  elseif listener and not listener.shared then
    return { obstacle = "a Gateway with an address of its own has no UDP port for it" }
  elseif http3.excludes(host) then
    return { obstacle = "a TLSRoute takes only TCP" }
  end
  return { altSvc = http3.alt_svc() }
end

--- Says what a handshake on a listener would come to.
---@param listener Listener?
---@param sni string?
---@return { host: string, own: string?, served: string?, refused: boolean?, http3: { altSvc: string?, obstacle: string? }? }
function _M.explain(listener, sni)
  local host, owner, refused = host_on(listener, settings.get(), sni)
  local served = certificate_name(owner, sni)
  local readable = served and (certificates.get(served) or {}).chain
  return {
    host = owner.name, own = own_certificate(owner, sni), served = readable and served, refused = refused or nil,
    http3 = explain_http3(listener, host),
  }
end

local function client_auth_of(host)
  local config = host.policy and host.policy.clientAuth
  return config and config.mode ~= "off" and config or nil
end

--- Runs for every handshake, resumed or not, and must not yield. It ties the session
--- to the host's CA: a session keeps its result for as long as it is resumed, so it
--- must not be resumed for another host, or after the CA has changed. Other sessions are
--- tied to their name: NGINX would tie them to its self-signed certificate, which no
--- other replica has, and so no replica would take another's tickets.
function _M.client_hello()
  store.sync()
  local name = name_in_hello()
  local host, _, refused = host_for(name)
  if refused then
    return ngx.exit(ngx.ERROR)
  end
  if boot.clientsChooseSuite and host.ciphers then -- TLS 1.3 has chosen by the next phase
    openssl.set_ciphers(SERVER_ORDER)
  end
  local config = client_auth_of(host)
  openssl.set_session_context(config and config.id or ngx.md5_bin(name or ""))
end

local function find(name)
  local host, owner = host_for(name)
  local wanted = certificate_name(owner, name)
  local certificate = wanted and certificates.get(wanted)
  -- The certificate is gone if the host changed just now, and then the newer host names another.
  if wanted and not certificate and store.sync() then
    return find(name)
  end
  return host, certificate
end

--- Runs for a full handshake.
function _M.certificate()
  local host, certificate = find(server_name())
  local config = client_auth_of(host)
  if config and not (openssl.session_context() == config.id and openssl.ask_for_certificate(config)) then
    return ngx.exit(ngx.ERROR)
  end
  if boot.clientsChooseSuite then -- TLS 1.2 has yet to choose
    openssl.set_ciphers(SERVER_ORDER)
  end
  if host.ciphers and not openssl.set_ciphers(host.ciphers) then
    return ngx.exit(ngx.ERROR)
  end
  if certificate and not certificates.present(certificate) then
    return ngx.exit(ngx.ERROR)
  end
end

return _M
