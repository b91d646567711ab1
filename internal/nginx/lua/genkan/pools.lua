-- Chooses the upstream block for a request. NGINX reuses a connection for any request
-- to the same address, so each protocol, and each TLS identity, needs a block of its own.
local boot = require("genkan.boot")
local template = require("genkan.template")

local var = ngx.var

local ANONYMOUS = { http = "upstream_balancer", https = "genkan_https", grpc = "genkan_grpc", grpcs = "genkan_grpcs" }

-- A block keeps its identity for the worker's life, as its connections may outlast any route.
local assigned, count = {}, 0

local function block_for(identity)
  if not assigned[identity] and count < boot.identityPools then
    count = count + 1
    assigned[identity] = "genkan_identity_" .. count
  end
  return assigned[identity] or "genkan_unpooled"
end

local _M = {}

--- Sets the scheme and the block to pass the request to, and the identity to connect under.
---@param state State
function _M.choose(state)
  local policy = state.policy
  local scheme = policy.upstream.scheme == "auto" and var.scheme or policy.upstream.scheme
  local block = ANONYMOUS[scheme]
  if scheme == "https" or scheme == "grpcs" then
    local tls = policy.backendTLS or {}
    tls.expand_name = tls.expand_name or template.line(tls.name or {})
    local name = tls.expand_name(state)
    var.genkan_ssl_name = name
    var.genkan_ssl_certificate = tls.chain and "data:" .. tls.chain or ""
    var.genkan_ssl_key = tls.key and "data:" .. tls.key or ""
    if tls.name and tls.name[2] then -- a name that clients decide could use up the blocks
      block = "genkan_unpooled"
    elseif tls.id or policy.raw or state.host.server then -- a raw snippet may set an identity too
      block = block_for(table.concat({ scheme, tls.id or "", policy.raw and policy.profile or "", state.host.server or "" }, " "))
    end
  end
  if block then
    var.genkan_target = scheme .. "://" .. block
  end
end

return _M
