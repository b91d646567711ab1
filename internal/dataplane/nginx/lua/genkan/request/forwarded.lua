-- What a trusted load balancer says about a request.
local address = require("genkan.net.address")
local boot = require("genkan.boot")
local vars = require("genkan.ffi.vars")

local var = ngx.var

local _M = {}

local function without_port(entry)
  return entry:match("^%[(.*)%]") or entry:match("^([%d.]+):%d+$") or entry
end

-- Walks the chain from its end, past the trusted addresses, as real_ip_recursive does.
local function take_client(config)
  local header = ngx.req.get_headers(0)[config.clientHeader]
  local chain = {}
  for entry in (type(header) == "table" and table.concat(header, ",") or header or ""):gmatch("[^, ]+") do
    chain[#chain + 1] = without_port(entry)
  end
  for i = #chain, 1, -1 do
    local bytes = address.parse(chain[i])
    if not bytes then
      return
    end
    vars.override("remote_addr", chain[i])
    vars.override("binary_remote_addr", bytes)
    if not address.holds(config.trusted, bytes) then
      return
    end
  end
end

local function take_origin()
  local scheme, port, host = var.http_x_forwarded_proto, var.http_x_forwarded_port, var.http_x_forwarded_host
  if scheme and not (boot.proxied and var.proxy_protocol_server_port == "443") then -- that port says HTTPS, whatever the header
    var.pass_access_scheme = scheme
  end
  if port then
    var.pass_port = tonumber(port) == boot.httpsPort and "443" or port
  end
  if host then
    var.best_http_host = host:match("^[^,]*")
  end
end

--- Applies the forwarding headers, if the peer that sent them is trusted.
---@param config table
---@param behind_hop boolean? whether NGINX has passed the connection on to itself, with a PROXY header
function _M.apply(config, behind_hop)
  -- Behind the PROXY protocol, the peer is the one that its header names.
  local peer = (boot.proxied or behind_hop) and var.remote_addr or var.realip_remote_addr
  if config.chainHeader then
    local chain = var.http_x_forwarded_for
    var.genkan_forwarded_for = chain and chain .. ", " .. peer or peer
  end
  if not config.trusted.everyone and not address.holds(config.trusted, address.parse(peer) or "") then
    return
  end
  if config.clientHeader then
    take_client(config)
  end
  if config.origin then
    take_origin()
  end
end

return _M
