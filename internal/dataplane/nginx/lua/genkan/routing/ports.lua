-- Tells which listener a request or a handshake has come to.
local boot = require("genkan.boot")
local listeners = require("genkan.routing.listeners")
local sockets = require("genkan.routing.sockets")
local ssl = require("ngx.ssl")
local vars = require("genkan.ffi.vars")

local current_socket, is_pooled = sockets.current, sockets.is_pooled
local var = ngx.var

--- What a port of the pools has while no Gateway has it. No host's name starts so.
---@type Listener
local UNUSED = { prefix = " " }

-- The seconds by which NGINX's two clocks may disagree.
local CLOCK_SLACK = 0.02

local pools = boot.pools

local _M = {}

local function pooled(settings, port)
  return settings.listeners and settings.listeners[port] or UNUSED
end

--- Returns the listener of the current request, or nil if its port has only the hosts of Ingresses.
---@param settings table
---@return Listener? listener, boolean? behind_hop whether the request has passed through the TLS pool
function _M.of_request(settings)
  if pools or settings.listeners then
    local socket = current_socket()
    if socket.pooled then
      return pooled(settings, socket.port), socket.behind_hop
    elseif socket.explains then -- the port is the one that was asked about, and need not be open
      local port = tonumber(var.server_port)
      if is_pooled(port) or settings.listeners and settings.listeners[port] then
        return pooled(settings, port)
      end
    end
  end
  return settings.shared and (vars.get("https") == "on" and listeners.HTTPS or listeners.HTTP) or nil
end

--- Reports whether the current request's port has no listener, or had another when the connection was made.
---@param listener Listener
---@return boolean?
function _M.must_close(listener)
  return listener == UNUSED
    or listener.since and ngx.now() - var.connection_time < listener.since - CLOCK_SLACK and not current_socket().explains
end

--- Is of_request for the current handshake.
---@param settings table
---@return Listener?
function _M.of_handshake(settings)
  local port = pools and (ssl.server_port() or sockets.hop_port(ssl.raw_server_addr() or ""))
  if is_pooled(port) then
    return pooled(settings, port)
  end
  return settings.shared and listeners.HTTPS or nil
end

return _M
