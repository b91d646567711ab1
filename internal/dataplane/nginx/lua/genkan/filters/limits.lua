-- Bounds each client's requests at once and over time, for an Ingress, across workers.
local address = require("genkan.net.address")
local counters = require("genkan.quotas.counters")
local limits = require("genkan.quotas.fair_dict").limits
local request = require("genkan.request")
local traces = require("genkan.traces")
local values = require("genkan.store.values")

local dict = limits.dict

-- The kinds of limit that a request has been counted under, as bits of state.counted.
local RATE, CONNECTIONS = 1, 2

---@type Filter
local _M = { name = "limits", order = { access = 10 }, side_effects = true, main_only = true }

function _M.prepare(config, policy)
  config.exempt, config.namespace = values.get(config.exempt, address.set), policy.source.namespace
  config.prefix = (policy.account or policy.source.id) .. " "
  for place, rate in ipairs(config.rates or {}) do
    rate.place, rate.prefix = place, rate.interval .. " " .. config.prefix
  end
  return config
end

function _M.defers(config)
  return config.connections ~= nil
end

-- The dict's clock counts whole milliseconds.
local TICK, ROUNDING = 0.001, 1e-5

-- The dict holds the time at which the client's requests so far will have drained, as in NGINX's leaky
-- bucket. It expires then, so that one atomic step both starts and advances it, and idle time earns nothing.
local function within_rate(key, rate)
  local now = ngx.now()
  local drained, err = dict:incr(key, rate.interval, now, rate.interval + TICK)
  if not drained then
    ngx.log(ngx.ERR, "cannot count a request, and so refusing it: ", err)
    return false
  elseif drained - now > (rate.burst + 1) * rate.interval + ROUNDING then
    dict:incr(key, -rate.interval)
    return false
  elseif math.abs(drained - now - rate.interval) < ROUNDING then
    limits:charge() -- the key may be new
  end
  if drained > now then
    dict:expire(key, drained - now + TICK)
  end
  return true
end

local function take_back(key, rate)
  local drained = dict:incr(key, -rate.interval)
  if drained then
    dict:expire(key, math.max(drained - ngx.now(), 0) + TICK)
  end
end

local first_exceeded = traces.each(function(rate, namespace, client)
  return not within_rate(limits:key(namespace, rate.prefix .. client), rate) and rate
end)

local function within_rates(config, client)
  local namespace, rates = config.namespace, config.rates
  local exceeded = first_exceeded(rates, namespace, client)
  if exceeded then
    for i = 1, exceeded.place - 1 do -- a refused request counts against none of them
      take_back(limits:key(namespace, rates[i].prefix .. client), rates[i])
    end
  end
  return not exceeded
end

-- As in NGINX, a request counts once under each kind of limit, however often it is redirected inside.
local function is_first_time(state, kind)
  local counted = state.counted or 0
  state.counted = bit.bor(counted, kind)
  return state.counted ~= counted
end

function _M.request(state, config)
  local client = state.settings.limitKey(state)
  if client == "" or config.exempt and address.holds(config.exempt, ngx.var.binary_remote_addr) then
    return nil
  end
  if config.rates and is_first_time(state, RATE) then
    request.save(state)
    if not within_rates(config, client) then
      ngx.log(ngx.ERR, "limiting requests by ", state.policy.source.kind, " ", config.prefix)
      return state.settings.limitRequestCode
    end
  end
  if config.connections and is_first_time(state, CONNECTIONS) then
    local count = counters.hold(state, counters.key(config.prefix .. client), config.namespace)
    if not count or count > config.connections then
      ngx.log(ngx.ERR, "limiting connections by ", state.policy.source.kind, " ", config.prefix)
      return state.settings.limitConnectionCode
    end
  end
end

return _M
