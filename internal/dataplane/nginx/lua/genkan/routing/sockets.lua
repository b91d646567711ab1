-- Tells which of NGINX's listening sockets a request has come to.
local boot = require("genkan.boot")
local structs = require("genkan.ffi.structs")

local var = ngx.var

local pools = boot.pools

---@class Socket
---@field port integer?
---@field pooled boolean? set for a port of --gateway-ports
---@field behind_hop boolean? set if the request has passed through the TLS pool
---@field https boolean? set for --https-port, over TCP or UDP
---@field explains integer? set for the control socket

local _M = {}

--- Reports whether a port is one of Gateways that can have HTTP or HTTPS.
---@param port integer?
---@return boolean?
function _M.is_pooled(port)
  return pools and port and port >= pools.First and port <= pools.Last
end

--- Returns the port of the TLS pool that hands HTTPS on to this Unix socket, if one does. See hopSocket in Go.
---@param address string
---@return integer?
function _M.hop_port(address)
  return (tonumber(address:match("/tls%-(%d+)%.sock$")))
end

local function identify()
  local address = var.server_addr
  local hop = _M.hop_port(address)
  local port = hop or tonumber(var.server_port)
  return {
    port = port, pooled = _M.is_pooled(port), behind_hop = hop and true, explains = address:find("/control%.sock$"),
    https = port == boot.httpsPort or address:find("/tls%.sock$") ~= nil, -- where that port leads with passthrough
  }
end

-- For its own address NGINX would ask the kernel, over HTTP/2 for every request.
local known = {}

--- Returns the socket of the current request.
---@return Socket
function _M.current()
  local id = structs.listening_socket()
  local socket = known[id] or identify()
  if id then
    known[id] = socket
  end
  return socket
end

return _M
