-- Bounds each client's requests across replicas. The controller does the counting, in Redis.
local address = require("genkan.address")
local agent = require("genkan.agent")
local template = require("genkan.template")

local dict = ngx.shared.genkan_limits

---@type Filter
local _M = { name = "sharedLimit", effects = true }

function _M.prepare(config, policy)
  config.exempt, config.key = address.set(config.exempt), template.text(config.key)
  config.prefix = ("genkan:%s/%s:%d/%d:"):format(policy.namespace, policy.ingress, config.limit, config.window)
  return config
end

local function refuse(config, seconds)
  ngx.header["Retry-After"] = math.ceil(seconds)
  return config.code
end

function _M.request(state, config)
  if config.exempt and address.holds(config.exempt, ngx.var.binary_remote_addr) then
    return nil
  end
  local key = config.prefix .. ngx.md5(config.key(state))
  -- A client that is over its limit costs the store nothing more until it may come back.
  local back = dict:get(key)
  if back and back > ngx.now() then
    return refuse(config, back - ngx.now())
  end
  local verdict = agent.ask("/limit", { key = key, limit = config.limit, window = config.window })
  if not verdict then
    return config.failClosed and 503 or nil
  elseif verdict.wait > 0 then
    dict:set(key, ngx.now() + verdict.wait / 1000, verdict.wait / 1000)
    return refuse(config, verdict.wait / 1000)
  end
end

return _M
