-- Resolves names through the controller, which knows the search path and refuses local
-- addresses. A name keeps its addresses until the controller says that it has none. A request
-- waits only for a name that has none in its worker, or briefly for one that has long been unused.
local agent = require("genkan.net.agent")
local lrucache = require("resty.lrucache")
local request = require("genkan.request")
local waits = require("genkan.quotas.waits")

local FRESH, FAILED, STALE = 2, 1, 30 -- seconds
-- The controller answers within half a second for a name that it knows, and within 10 for another.
local KNOWN_MS, UNKNOWN_MS = 750, 11000
-- NGINX runs 256 timers at once, and drops the rest.
local MAX_IN_BACKGROUND = 32

local cache = assert(lrucache.new(4096))
local in_background = 0

local _M = {}

local function refresh(entry)
  local answer, err = agent.ask("/resolve", { name = entry.name, trusted = entry.trusted }, entry.addresses and KNOWN_MS or UNKNOWN_MS)
  local addresses = answer and answer.addresses
  if not addresses then
    ngx.log(ngx.ERR, "cannot resolve ", entry.name, ": ", err or answer.refusal)
  end
  -- An unchanged answer keeps its table, so that what was built on it stays.
  if answer and table.concat(addresses or {}, " ") ~= table.concat(entry.addresses or {}, " ") then
    entry.addresses = addresses
  end
  entry.due = ngx.now() + (addresses and FRESH or FAILED)
end

local function refresh_in_background(_, entry)
  if in_background < MAX_IN_BACKGROUND then
    in_background = in_background + 1
    refresh(entry)
    in_background = in_background - 1
  end
end

--- Returns the addresses of a name, or nil. It may yield.
---@param user table the backend or the policy's part, which keeps its last name however many others are looked up
---@param name string with a final dot if no search domain may complete it
---@param trusted boolean? whether they may be loopback or link-local
---@return string[]?
function _M.lookup(user, name, trusted)
  local entry = user.looked_up
  if not entry or entry.name ~= name then
    local key = (trusted and "+" or "-") .. name
    entry = cache:get(key) or { name = name, trusted = trusted or false, due = 0, asked = 0 }
    cache:set(key, entry)
    user.looked_up = entry
  end
  local now = ngx.now()
  if now <= entry.due then
    return entry.addresses
  elseif entry.addresses and now <= entry.due + STALE then
    if now > entry.asked + FAILED then
      entry.asked = now
      ngx.timer.at(0, refresh_in_background, entry)
    end
  elseif ngx.get_phase() == "timer" or ngx.is_subrequest then -- a mirror has its place already
    refresh(entry)
  else
    waits.run(request.current(), refresh, entry)
  end
  return entry.addresses
end

return _M
