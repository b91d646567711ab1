-- Chooses the upstream block for a request. NGINX reuses a connection for any request
-- to the same address, so each protocol, and each TLS identity, needs a block of its own.
local boot = require("genkan.boot")
local excess = require("genkan.quotas.excess")
local request = require("genkan.request")
local template = require("genkan.request.template")
local tunnels = require("genkan.balancer.tunnels")
local values = require("genkan.store.values")

local var = ngx.var

local ANONYMOUS = { http = "upstream_balancer", https = "genkan_https", grpc = "genkan_grpc", grpcs = "genkan_grpcs" }
local UNPOOLED = "genkan_unpooled"

local blocks, by_identity = {}, {}
for i = 1, boot.identityPools do
  local block = { name = "genkan_identity_" .. i, requests = 0, empty_at = 0 }
  function block.release()
    block.requests, block.empty_at = block.requests - 1, ngx.now() + (boot.poolIdleSeconds or math.huge) + 1
  end
  blocks[i] = block
end

-- A block may change its identity only once NGINX has closed its last connection.
-- A namespace gets one while it holds fewer than are free.
local function assign(identity, namespace)
  local found, free, held = nil, 0, 0
  for _, block in ipairs(blocks) do
    if block.requests == 0 and block.empty_at < ngx.now() then
      found, free = found or block, free + 1
    elseif block.namespace == namespace then
      held = held + 1
    end
  end
  if held >= free then
    return excess.note("tls_pools", namespace)
  end
  by_identity[found.identity or identity] = nil
  by_identity[identity], found.identity, found.namespace = found, identity, namespace
  return found
end

local function block_for(state, identity)
  local block = by_identity[identity] or assign(identity, state.policy.source.namespace)
  if not block then
    return UNPOOLED
  end
  block.requests = block.requests + 1
  request.defer(state, block.release)
  return block.name
end

local function as_data(pair)
  return { chain = "data:" .. pair.chain, key = "data:" .. pair.key.confidential }
end

local _M = {}

--- Prepares a client certificate.
---@param field table|string|nil
---@return table?
function _M.key_pair(field)
  return values.get(field, as_data)
end

--- Has NGINX show this client certificate, or none.
---@param pair table?
function _M.present(pair)
  var.genkan_ssl_certificate, var.genkan_ssl_key = pair and pair.chain or "", pair and pair.key or ""
end

--- Prepares a policy's identity in place.
---@param tls table
---@param policy table
---@param http2 boolean? whether the backend is spoken to in HTTP/2
function _M.prepare(tls, policy, http2)
  tls.varies, tls.name, tls.keyPair = tls.name and tls.name[2], template.line(tls.name), _M.key_pair(tls.keyPair)
  tls.tunnel = tls.verify and tunnels.prepare(tls, policy, http2)
end

--- Sets the scheme and the block to pass the request to, and the identity to connect under.
---@param state State
---@return integer? status
function _M.choose(state)
  local policy = state.policy
  local scheme = policy.upstream.scheme == "auto" and var.scheme or policy.upstream.scheme
  local block = ANONYMOUS[scheme]
  if scheme == "https" or scheme == "grpcs" then
    local tls = policy.backendTLS or {}
    var.genkan_ssl_name = tls.name and tls.name(state) or ""
    _M.present(tls.keyPair)
    if tls.varies then -- a name that clients decide could use up the blocks
      block = UNPOOLED
    elseif tls.id or policy.raw or state.host.server then -- a raw snippet may set an identity too
      block = block_for(state, table.concat({ scheme, tls.id or "", policy.raw and policy.profile or "", state.host.server or "" }, " "))
    end
  end
  if block then
    var.genkan_target = scheme .. "://" .. block
  end
  local tunnel = policy.backendTLS and policy.backendTLS.tunnel
  if tunnel and not state.explanation then
    state.to_error_page = nil
    return not tunnels.open(tunnel, state.backend, state) and 503 or nil
  end
end

return _M
