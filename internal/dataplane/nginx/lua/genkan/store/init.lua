-- The model in shared memory, and each worker's decoded copy of what it uses.
--
-- Every write raises one version, which a worker reads once for a request. While it
-- stands still the worker trusts its copies. Once it has moved, each copy is compared,
-- at its next use, with the stamp of its own key, so a change drops nothing else.
local cjson = require("cjson")
local libc = require("genkan.ffi.libc")

local dict = ngx.shared.genkan
local decode = cjson.decode

local SWEEP_SECONDS = 30
-- Decoding leaves more garbage than it keeps. At the collector's own pace, a worker that meets thousands
-- of hosts would grow far beyond them, so each entry has it work as if this much had been allocated.
local COLLECT_KIB = 8

local _M = {}

-- A copy of the version in a page of its own, which is read with no lock.
local published
local version
local caches = {}

--- Notices changes. Returns whether there were any since the last call.
---@return boolean
function _M.sync()
  local current = published[0]
  if current == version then
    return false
  end
  version = current
  return true
end

--- Returns the version that the last sync has seen.
---@return number
function _M.version()
  return version
end

--- Returns a function that finds the entries of a kind by name.
---@param kind string
---@param prepare fun(decoded: table, previous: table?): table makes a decoded entry ready for use, which then gets one more field
---@return fun(name: string): table?
function _M.reader(kind, prepare)
  local prefix, entries, stamps = kind .. ":", {}, {}
  caches[prefix] = { entries = entries, stamps = stamps }

  local function refresh(name, entry)
    local text, stamp = dict:get(prefix .. name)
    if not text then
      if entry then
        entries[name], stamps[name] = nil, nil
      end
      return nil
    end
    if not entry or stamps[name] ~= stamp then
      entry = prepare(decode(text), entry)
      entries[name], stamps[name] = entry, stamp
      collectgarbage("step", COLLECT_KIB)
    end
    entry._checked = version
    return entry
  end

  return function(name)
    local entry = entries[name]
    if entry and entry._checked == version then
      return entry
    end
    return refresh(name, entry)
  end
end

--- Reports whether an entry that a reader has returned is what it would return again.
---@param entry table
---@return boolean
function _M.is_current(entry)
  return entry._checked == version
end

local function put(key, text, stamp)
  -- A failed replacement loses the old value, so first see that the new one fits beside it.
  if dict:ttl(key) then
    local fits = dict:safe_set(key .. "?", text)
    dict:delete(key .. "?")
    if not fits then
      return false
    end
  end
  return dict:safe_set(key, text, 0, stamp)
end

--- Writes entries; one with no text is deleted. Nothing is ever evicted: when the
--- dict is full, the entries before that one stay written.
---@param kind string
---@param changes { name: string, text: string? }[]
---@return boolean fits
function _M.write(kind, changes)
  local stamp = dict:incr("stamp", 1) % 0x7fffffff + 1
  local fits = true
  for _, change in ipairs(changes) do
    local key = kind .. ":" .. change.name
    if not change.text then
      dict:delete(key)
    elseif not put(key, change.text, stamp) then
      fits = false
      break
    end
  end
  published[0] = dict:incr("version", 1)
  return fits
end

--- Lists the names of a kind, in order.
---@param kind string
---@return string[]
function _M.names(kind)
  local prefix, names = kind .. ":", {}
  for _, key in ipairs(dict:get_keys(0)) do
    if key:sub(1, #prefix) == prefix then
      names[#names + 1] = key:sub(#prefix + 1)
    end
  end
  table.sort(names)
  return names
end

--- Returns an entry as it was written.
---@param kind string
---@param name string
---@return string?
function _M.text(kind, name)
  return (dict:get(kind .. ":" .. name))
end

--- Returns the bytes that the dict has, and those in pages that nothing uses.
---@return number capacity, number free
function _M.space()
  return dict:capacity(), dict:free_space()
end

-- The file has a line for each kind, followed by a line for each of its entries.
local function load_snapshot(path)
  local kind
  for line in io.lines(path) do
    if line:sub(1, 1) == "{" then
      local name = line:match('^{"name":"([^"\\]*)"') or decode(line).name
      assert(dict:safe_set(kind .. ":" .. name, line, 0, 1))
    else
      kind = line
    end
  end
  assert(dict:safe_set("stamp", 1))
  assert(dict:safe_set("version", 0))
end

--- Runs in the master, and fills an empty dict before any worker accepts. The master
--- outlasts reloads, so the workers of old and new configurations share the version's page.
---@param snapshot string the path of a file with every entry
function _M.init(snapshot)
  if not dict:get("page") then
    load_snapshot(snapshot)
    local page = libc.new_shared_number()
    assert(page and dict:safe_set("page", page), "no memory for the version's page")
  end
  published = libc.shared_number((dict:get("page")))
end

local swept

-- A deleted entry that no request asks for again would stay decoded for ever.
local function sweep(exiting)
  _M.sync()
  if exiting or swept == version then
    return
  end
  swept = version
  for prefix, cache in pairs(caches) do
    for name, entry in pairs(cache.entries) do
      if entry._checked ~= version and not dict:ttl(prefix .. name) then
        cache.entries[name], cache.stamps[name] = nil, nil
      end
    end
  end
end

--- Starts the worker's upkeep.
function _M.init_worker()
  assert(ngx.timer.every(SWEEP_SECONDS, sweep))
end

return _M
