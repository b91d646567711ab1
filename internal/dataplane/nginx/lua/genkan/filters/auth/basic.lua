-- Checks a password against an htpasswd hash.
local agent = require("genkan.net.agent")
local crypt = require("genkan.ffi.crypt")
local headers = require("genkan.request.headers")
local lrucache = require("resty.lrucache")
local template = require("genkan.request.template")
local values = require("genkan.store.values")
local waits = require("genkan.quotas.waits")

local MAX_PASSWORD = 256
local WAIT_SECONDS = 10
-- The part of a worker's time that one namespace's hashes may take, and how much of it they may save up.
local WORKER_SHARE, SAVED_SECONDS = 0.2, 0.25

local results = assert(lrucache.new(2048))
local next_turns = {}

local _M = {}

--- Prepares the configuration in place.
---@param config table
---@return table
function _M.prepare(config)
  config.realm = template.line(config.realm or {})
  config.users = values.get(config.users or {}, function(hashes)
    for user, hash in pairs(hashes) do
      hashes[user] = hash.confidential
    end
    return { hashes = hashes, right = {} }
  end)
  return config
end

local function check_in_worker(namespace, password, hash)
  local deadline = ngx.now() + WAIT_SECONDS
  while (next_turns[namespace] or 0) > ngx.now() do
    if next_turns[namespace] > deadline then
      return nil, "too many passwords are being checked"
    end
    ngx.sleep(math.max(next_turns[namespace] - ngx.now(), 0.001))
  end
  local began = os.clock()
  local result = crypt.matches(password, hash)
  next_turns[namespace] = math.max(next_turns[namespace] or 0, ngx.now() - SAVED_SECONDS) + (os.clock() - began) / WORKER_SHARE
  return result
end

-- One bcrypt would stall every request of the worker.
local function check_in_controller(namespace, password, hash)
  local question = { namespace = namespace, hash = hash, password = ngx.encode_base64(password) }
  local answer, err = agent.ask("/bcrypt", question, 2 * WAIT_SECONDS * 1000)
  return answer and answer.matches, err
end

-- A right password is also kept with its user, where nobody's guesses can push it out.
local function matches(state, users, user, password)
  local hash = users.hashes[user]
  local key = ngx.sha1_bin(hash .. "\0" .. password)
  local result = users.right[user] == key or results:get(key)
  if result == nil then
    local check = hash:sub(1, 2) == "$2" and check_in_controller or check_in_worker
    local err
    result, err = waits.run(state, check, state.policy.source.namespace, password, hash)
    if result == nil then
      ngx.log(ngx.ERR, "cannot check a password: ", err)
      return nil
    end
    results:set(key, result)
  end
  if result then
    users.right[user] = key
  end
  return result
end

--- Returns true to allow, or a status.
---@param state State
---@param config table
---@return true|integer
function _M.check(state, config)
  local encoded = (ngx.var.http_authorization or ""):match("^[Bb][Aa][Ss][Ii][Cc] +(%S+)")
  local user, password = (encoded and ngx.decode_base64(encoded) or ""):match("^([^:]+):([^%z]*)$")
  if user and #password <= MAX_PASSWORD and config.users.hashes[user] then
    local result = matches(state, config.users, user, password)
    if result == nil then
      return 503
    elseif result then
      local _ = ngx.var.remote_user -- the log must learn it before the header goes
      return true
    end
  end
  headers.challenge(state, headers.with_realm("Basic", config.realm(state)))
  return 401
end

return _M
