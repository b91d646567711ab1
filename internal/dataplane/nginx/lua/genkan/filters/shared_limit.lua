-- Bounds each client's requests across replicas. The controller does the counting, in Redis.
local address = require("genkan.net.address")
local agent = require("genkan.net.agent")
local limits = require("genkan.quotas.fair_dict").limits
local request = require("genkan.request")
local semaphore = require("ngx.semaphore")
local template = require("genkan.request.template")
local values = require("genkan.store.values")
local waits = require("genkan.quotas.waits")

local dict = limits.dict

-- A busy namespace queues here, in front of its own turns, rather than in front of everybody's connections to the store.
local TURNS, QUEUE_SECONDS = 16, 10
-- What the controller may add to the store's timeout, and how long it is left alone after taking more.
local CONTROLLER_MS, REST_SECONDS = 400, 1

---@class (partial) State
---@field turn table? the semaphore of the namespace's queue, while the request has a turn
---@field counted_under string? the shared limit that has counted the request

---@type Filter
local _M = { name = "sharedLimit", order = { access = 20 }, side_effects = true, main_only = true }

-- By namespace, for as long as a policy uses it.
local queues = setmetatable({}, { __mode = "v" })

function _M.prepare(config, policy)
  config.exempt, config.key = values.get(config.exempt, address.set), template.text(config.key)
  config.prefix = ("genkan:%s:%d/%d:"):format(policy.account or policy.source.id, config.limit, config.window)
  config.queue = queues[policy.source.namespace] or { turns = assert(semaphore.new(TURNS)), rest_until = 0 }
  queues[policy.source.namespace] = config.queue
  return config
end

local function end_turn(state)
  if state.turn then
    state.turn:post()
    state.turn = nil
  end
end

local function count(state, config, key)
  local queue = config.queue
  if not queue.turns:wait(QUEUE_SECONDS) then
    return nil, waits.FULL
  end
  state.turn = queue.turns
  request.defer(state, end_turn) -- NGINX may end the request meanwhile
  local result, err
  if ngx.now() > queue.rest_until then
    result, err = agent.ask("/limit", { key = key, limit = config.limit, window = config.window }, config.timeout + CONTROLLER_MS)
  end
  if err == agent.SILENT then
    ngx.log(ngx.ERR, "cannot count a request under a global rate limit: ", err)
    queue.rest_until = ngx.now() + REST_SECONDS
  end
  end_turn(state)
  return result
end

local function refuse(config, seconds)
  ngx.header["Retry-After"] = math.ceil(seconds)
  return config.code
end

function _M.request(state, config)
  if state.counted_under == config.prefix or config.exempt and address.holds(config.exempt, ngx.var.binary_remote_addr) then
    return nil
  end
  state.counted_under = config.prefix -- X-Accel-Redirect may bring it here again
  request.save(state)
  local key = config.prefix .. ngx.md5(config.key(state))
  -- A client that is over its limit costs the store nothing more until it may come back.
  local own_key = limits:key(state.policy.source.namespace, key)
  local back = dict:get(own_key)
  if back and back > ngx.now() then
    return refuse(config, back - ngx.now())
  end
  local result, err = waits.run(state, count, state, config, key)
  if not result then
    -- A flood must not switch off the very limit that is there to stop it.
    return (config.failClosed or err == waits.FULL) and 503 or nil
  elseif result.wait > 0 then
    limits:charge()
    dict:set(own_key, ngx.now() + result.wait / 1000, result.wait / 1000)
    return refuse(config, result.wait / 1000)
  end
end

return _M
