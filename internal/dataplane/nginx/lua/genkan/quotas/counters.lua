-- Counts of requests under way, which all workers share.
--
-- A count is the length of a list: NGINX deletes an empty one by itself, and never evicts
-- to make room for one. Each worker also notes its own part of each count, so that the
-- part can be taken off if the worker is killed.
local excess = require("genkan.quotas.excess")
local libc = require("genkan.ffi.libc")
local request = require("genkan.request")

local dict = ngx.shared.genkan_counters

-- What one request may take of the dict: its list, its item and its worker's note.
local REQUEST_BYTES = 128 + 32 + 128
local REAP_SECONDS = 1

local _M = {}

-- own is by key, and held by namespace.
local own, held, note_prefix, workers = {}, {}, nil, nil

local function prefix_of(pid)
  return "part " .. pid .. " "
end

local function take_off_parts(pid)
  local prefix = prefix_of(pid)
  for _, name in ipairs(dict:get_keys(0)) do
    if name:sub(1, #prefix) == prefix then
      for _ = 1, dict:get(name) or 0 do
        dict:rpop(name:sub(#prefix + 1))
      end
      dict:delete(name)
    end
  end
end

local function reap()
  for _ = 1, dict:llen("workers") or 0 do
    local pid = dict:rpop("workers")
    if pid and libc.process_is_gone(pid) then
      take_off_parts(pid)
    elseif pid then
      dict:lpush("workers", pid)
    end
  end
end

--- Starts the worker's upkeep.
function _M.init_worker()
  note_prefix, workers = prefix_of(ngx.worker.pid()), ngx.worker.count()
  reap()
  dict:lpush("workers", ngx.worker.pid())
  if ngx.worker.id() == 0 then
    assert(ngx.timer.every(REAP_SECONDS, reap))
  end
end

--- Returns the key of a count.
---@type fun(text: string): string
_M.key = ngx.md5_bin

--- Returns a count.
---@param key string
---@return integer
function _M.get(key)
  return dict:llen(key) or 0
end

local function change(key, namespace, step)
  local count, total = (own[key] or 0) + step, (held[namespace] or 0) + step
  own[key], held[namespace] = count > 0 and count or nil, total > 0 and total or nil
  if count == 0 then
    dict:delete(note_prefix .. key)
    return true
  end
  return dict:safe_set(note_prefix .. key, count)
end

--- Takes one off a count that this worker has added to.
---@param key string
---@param namespace string
function _M.release(key, namespace)
  if own[key] then
    dict:rpop(key)
    change(key, namespace, -1)
  end
end

local free_bytes, measured_at

-- Asking takes the dict's lock, so once in a millisecond will do.
local function free_space()
  if measured_at ~= ngx.now() then
    free_bytes, measured_at = dict:free_space(), ngx.now()
  end
  return free_bytes
end

--- Adds one to a count, and returns it. A namespace may do so while it holds less of the dict than is free.
---@param key string
---@param namespace string
---@return integer?
function _M.take(key, namespace)
  if (held[namespace] or 0) * REQUEST_BYTES * workers < free_space() then
    local count = change(key, namespace, 1) and dict:lpush(key, 0)
    if count then
      return count
    end
    change(key, namespace, -1)
  end
  excess.note("connection_counts", namespace)
end

local function request_ended(state)
  _M.release(state.count_key, state.count_namespace)
end

--- Is take, until the request ends. A request can hold only one count.
---@param state State
---@param key string
---@param namespace string
---@return integer?
function _M.hold(state, key, namespace)
  local count = _M.take(key, namespace)
  if count then
    state.count_key, state.count_namespace = key, namespace
    request.defer(state, request_ended)
  end
  return count
end

return _M
