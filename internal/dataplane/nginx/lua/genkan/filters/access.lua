-- Puts the address rules, basic authentication, tokens or sign-in, and external authentication together, as NGINX's `satisfy` does.
local address = require("genkan.net.address")
local basic_auth = require("genkan.filters.auth.basic")
local external_auth = require("genkan.filters.auth.external")
local headers = require("genkan.request.headers")
local identity = require("genkan.filters.auth.identity")
local sign_in = require("genkan.filters.auth.sign_in")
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
  config.identity = values.get(config.identity, identity.prepare)
  config.claimHeaders = identity.prepare_headers(config.claimHeaders)
  config.external = config.external and external_auth.prepare(config.external, policy)
  return config
end

function _M.needs_location(config)
  return config.external ~= nil or config.basic ~= nil and config.identity ~= nil -- for the service's cookies, and for a second challenge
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
  local verdict, cookies
  if config.identity and not final then
    local result
    result, verdict, cookies = identity.check(state, config.identity)
    refusal, final = weigh(config, refusal, result)
  end
  if config.external and not final then
    refusal = weigh(config, refusal, external_auth.check(state, config.external))
  end
  return refusal, verdict, cookies
end

function _M.request(state, config)
  if state.parent then -- NGINX checks no subrequest
    return (headers.forged(state, config.external and config.external.pass) or headers.forged(state, config.claimHeaders)) and 403 or nil
  end
  local status, verdict, cookies = decide(state, config)
  if status then
    if status == 401 and verdict == identity.SIGNED_OUT and sign_in.is_navigation() then
      return sign_in.begin(state, config.identity)
    elseif config.external then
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
  if config.identity or config.claimHeaders then
    identity.pass_on(state, config, verdict, cookies)
  end
end

return _M
