-- A worker's series of request metrics. They hold only what has not been reported yet.
local array = require("genkan.ffi.array")
local boot = require("genkan.boot")
local clear = require("table.clear")
local report = require("genkan.metrics.report")

local var = ngx.var

local FORGET_SECONDS = 60
local MAX_HOST_LENGTH = 253

-- The methods that NGINX knows, numbered for the keys of series. All others count as OTHER.
local METHODS = {}
for number, name in ipairs({
  "GET", "HEAD", "POST", "PUT", "DELETE", "MKCOL", "COPY", "MOVE", "OPTIONS",
  "PROPFIND", "PROPPATCH", "LOCK", "UNLOCK", "PATCH", "TRACE", "CONNECT",
}) do
  METHODS[name] = number
end

---@class Series
---@field labels table
---@field cells ffi.cdata*
---@field native table<integer, integer>?
---@field queued boolean whether the next report will take it

local counting = boot.counting or {}
local names_undefined = (counting.maxUndefined or 0) > 0

local _M = {}

-- Series are found by their route, or their host if they have none, and then by the rest of their labels.
local by_owner, held, undefined = {}, 0, 0
local OVERFLOW = {}

local function add(owner, key, labels)
  local native = counting.nativeScale > 0 and {} or false
  local series = { labels = labels, cells = array.double(counting.cells), native = native, queued = false }
  by_owner[owner] = by_owner[owner] or {}
  by_owner[owner][key], held = series, held + 1
  return series
end

local function lookup(owner, key)
  local known = by_owner[owner]
  return known and known[key]
end

local function create(state, key, method, status, canary, requested)
  local route = state.route or {}
  if route.action == "health" or route.action == "status" then
    return nil
  end
  if held >= counting.maxSeries then
    return lookup(OVERFLOW, status) or add(OVERFLOW, status, { overflow = true, status = status })
  end
  local source = route.policy and route.policy.source or {}
  return add(state.route or state.host, key, {
    host = state.host.name, requested = requested, kind = source.kind, namespace = source.namespace, ingress = source.name,
    service = route.service, path = route.path, canary = canary, status = status,
    method = METHODS[method] and method or "OTHER",
  })
end

-- For the requests whose canary or host does not follow from their route.
local function find_by_text(state, number, method, status)
  local owner = state.route or state.host
  local canary = owner.canaries and var.proxy_alternative_upstream_name or ""
  local key = number .. " " .. canary
  local requested = names_undefined and var.host
  if requested and requested ~= (state.host.hostname or state.host.name) and #requested <= MAX_HOST_LENGTH then
    local series = lookup(owner, key .. " " .. requested)
    if series then
      return series
    elseif undefined < counting.maxUndefined then
      undefined = undefined + 1
      return create(state, key .. " " .. requested, method, status, canary, requested)
    end
  end
  return lookup(owner, key) or create(state, key, method, status, canary)
end

--- Returns the series that counts a request, if any does, and sees that it gets reported.
---@param state State
---@param method string
---@param status integer
---@return Series?
function _M.find(state, method, status)
  local owner, key = state.route or state.host, (METHODS[method] or 0) * 1000 + status
  local series
  if names_undefined or owner.canaries then
    series = find_by_text(state, key, method, status)
  else
    series = lookup(owner, key) or create(state, key, method, status)
  end
  if series and not series.queued then
    report.queue(series)
  end
  return series
end

-- Lets go of replaced routes and idle series. Those that wait for a report stay in its queue.
local function forget()
  clear(by_owner)
  held, undefined = 0, 0
end

--- Starts the worker's upkeep.
function _M.init_worker()
  assert(ngx.timer.every(FORGET_SECONDS, forget))
end

return _M
