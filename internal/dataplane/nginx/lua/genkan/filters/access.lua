-- Puts the address rules, basic and external authentication together, as NGINX's `satisfy` does.
local address = require("genkan.net.address")
local basic_auth = require("genkan.filters.auth.basic")
local external_auth = require("genkan.filters.auth.external")
local headers = require("genkan.request.headers")
local values = require("genkan.store.values")

---@type Filter
local _M = { name = "access", order = { access = 30 } }

function _M.prepare(config, policy)
  for _, rule in ipairs(config.rules or {}) do
    rule.ranges = values.get(rule.ranges, address.set)
  end
  config.basic = config.basic and basic_auth.prepare(config.basic)
  config.external = config.external and external_auth.prepare(config.external, policy)
  return config
end

function _M.needs_location(config)
  return config.external ~= nil -- for the service's cookies
end

-- Each check returns true to allow, a status to refuse, or nil to abstain.
local function check_address(_, rules)
  local client = ngx.var.binary_remote_addr
  for i = 1, #rules do
    if address.holds(rules[i].ranges, client) then
      return rules[i].allow or 403
    end
  end
end

local CHECKS = {
  { field = "rules", run = check_address },
  { field = "basic", run = basic_auth.check },
  { field = "external", run = external_auth.check },
}

local function decide(state, config)
  local refusal
  for i = 1, #CHECKS do
    local own = config[CHECKS[i].field]
    local result = own and CHECKS[i].run(state, own)
    if result == true then
      if config.any then
        return nil
      end
    elseif result and config.any and (result == 401 or result == 403) then
      refusal = refusal == 401 and 401 or result
    elseif result then
      return result
    end
  end
  return refusal
end

function _M.request(state, config)
  if state.parent then -- NGINX checks no subrequest
    return config.external and external_auth.forged(state, config.external) and 403 or nil
  end
  local status = decide(state, config)
  if status then
    if config.external then
      return external_auth.refuse(state, config.external, status)
    end
    return status
  end
  if config.any then
    headers.drop_challenges(state)
  end
  if config.basic then
    headers.to_backend(state, "Authorization", "authorization", "")
  end
  if config.external then
    external_auth.pass_headers(state, config.external)
  end
end

return _M
