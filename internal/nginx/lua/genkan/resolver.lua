-- Resolves names through the controller, which knows the search path, keeps the last
-- good answer while DNS fails, and refuses local addresses. A request waits only for
-- a name that is new to its worker or has long been unused.
local agent = require("genkan.agent")
local lrucache = require("resty.lrucache")

local FRESH, FAILED, STALE = 2, 1, 30 -- seconds

local cache = assert(lrucache.new(4096))

local _M = {}

local function refresh(_, entry)
  local answer, err = agent.ask("/resolve", { name = entry.name, trusted = entry.trusted })
  if not answer then
    ngx.log(ngx.ERR, "cannot resolve ", entry.name, ": ", err)
  end
  -- An unchanged answer keeps its table, so that what was built on it stays.
  local addresses = answer and answer.addresses
  if not (addresses and entry.addresses and table.concat(addresses, " ") == table.concat(entry.addresses, " ")) then
    entry.addresses = addresses
  end
  entry.due, entry.refreshing = ngx.now() + (answer and FRESH or FAILED), false
end

--- Returns the addresses of a name, or nil. It may yield.
---@param name string
---@param trusted boolean? whether they may be loopback or link-local
---@return string[]?
function _M.lookup(name, trusted)
  local key = (trusted and "+" or "-") .. name
  local entry = cache:get(key)
  if not entry then
    entry = { name = name, trusted = trusted or false, due = 0 }
    cache:set(key, entry)
  end
  local overdue = ngx.now() - entry.due
  if overdue > STALE or overdue > 0 and not entry.addresses then
    refresh(false, entry)
  elseif overdue > 0 and not entry.refreshing then
    entry.refreshing = ngx.timer.at(0, refresh, entry)
  end
  return entry.addresses
end

return _M
