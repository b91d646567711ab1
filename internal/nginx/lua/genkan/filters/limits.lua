-- Bounds each client's requests at once and over time, for an Ingress, across workers.
local address = require("genkan.address")
local counters = require("genkan.counters")

local dict = ngx.shared.genkan_limits

---@type Filter
local _M = { name = "limits", effects = true }

function _M.prepare(config, policy)
  config.exempt, config.prefix = address.set(config.exempt), policy.namespace .. "/" .. policy.ingress .. " "
  return config
end

function _M.needs_location(config)
  return config.connections ~= nil
end

-- The dict holds the time at which the client's requests so far will have drained, as in
-- NGINX's leaky bucket. It expires then, so that one atomic step both starts and advances it.
local function admits(key, rate, now)
  local drained = dict:incr(key, rate.interval, now, rate.interval + 1) or now
  if drained - rate.interval < now then
    local idle = now - (drained - rate.interval)
    -- Of several workers that see the same idle time, one alone may make it up.
    if dict:add(key .. " caught up", true, 0.001) then
      drained = dict:incr(key, idle) or now
    end
  end
  if drained - now > (rate.burst + 1) * rate.interval + 1e-5 then
    dict:incr(key, -rate.interval)
    return false
  end
  dict:expire(key, math.max(drained - now, 0) + 1)
  return true
end

function _M.request(state, config)
  local client = state.settings.limitKey(state)
  if client == "" or config.exempt and address.holds(config.exempt, ngx.var.binary_remote_addr) then
    return nil
  end
  local key = config.prefix .. (#client > 64 and ngx.md5_bin(client) or client)
  local rates = config.rates or {}
  for i, rate in ipairs(rates) do
    if not admits(rate.interval .. key, rate, ngx.now()) then
      for j = 1, i - 1 do -- a refused request counts against none of them
        dict:incr(rates[j].interval .. key, -rates[j].interval)
      end
      ngx.log(ngx.ERR, "limiting requests by Ingress ", config.prefix)
      return state.settings.limitRequestCode
    end
  end
  if config.connections and counters.hold(state, key) > config.connections then
    ngx.log(ngx.ERR, "limiting connections by Ingress ", config.prefix)
    return state.settings.limitConnectionCode
  end
end

return _M
