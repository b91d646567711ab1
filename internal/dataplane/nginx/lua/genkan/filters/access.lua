-- Puts the address rules, basic and external authentication together, as NGINX's `satisfy` does.
local address = require("genkan.net.address")
local basic_auth = require("genkan.filters.auth.basic")
local external_auth = require("genkan.filters.auth.external")
local headers = require("genkan.request.headers")
local traces = require("genkan.traces")
local values = require("genkan.store.values")
local vars = require("genkan.ffi.vars")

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
local first_verdict = traces.each(function(rule, client)
  return address.holds(rule.ranges, client) and (rule.allow or 403)
end)

-- Returns the refusal so far, and whether that is the last word.
local function weigh(config, refusal, result)
  if result == true and config.any then
    return nil, true
  elseif result == true or not result then
    return refusal, false
  elseif config.any and (result == 401 or result == 403) then
    return refusal == 401 and 401 or result, false
  end
  return result, true
end

local function decide(state, config)
  local refusal, final = weigh(config, nil, config.rules and first_verdict(config.rules, vars.get("binary_remote_addr")))
  if config.basic and not final then
    refusal, final = weigh(config, refusal, basic_auth.check(state, config.basic))
  end
  if config.external and not final then
    refusal = weigh(config, refusal, external_auth.check(state, config.external))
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
