-- Matches a path against a host's routes, by NGINX's rules: an exact match, else the
-- first regex, else the longest prefix. Prefixes are looked up segment by segment, and
-- regexes by their literal starts, so the number of routes hardly matters.
local regexes = require("genkan.ffi.regexes")
local timed_regex = require("genkan.routing.timed_regex")

local byte, find, lower, sub = string.byte, string.find, string.lower, string.sub

local SLASH = byte("/")

local _M = {}

local function add_length(lengths, length)
  for i = 1, #lengths + 1 do
    if lengths[i] == length then
      return
    elseif not lengths[i] or lengths[i] < length then
      return table.insert(lengths, i, length)
    end
  end
end

local function add_regex(router, route, rank)
  local regex = route.regex
  local literal = regex.literal or ""
  regex.options, regex.rank = regex.caseSensitive and "jo" or "joi", rank
  if regex.pattern then
    regexes.hold(regex)
  end
  router.regexes, router.literal_lengths = router.regexes or {}, router.literal_lengths or {}
  router.regexes[literal] = router.regexes[literal] or {}
  table.insert(router.regexes[literal], route)
  add_length(router.literal_lengths, #literal)
end

-- `deeper` marks the segments that lead on to a longer prefix.
local function add_prefix(router, route)
  local prefix = route.prefix
  router.prefixes = router.prefixes or {}
  router.prefixes[prefix] = router.prefixes[prefix] or route
  if byte(prefix) ~= SLASH or byte(prefix, -1) ~= SLASH then -- only a snippet's location ends within a segment
    router.odd_lengths = router.odd_lengths or {}
    return add_length(router.odd_lengths, #prefix)
  end
  local slash = find(prefix, "/", 2, true)
  while slash < #prefix do
    router.deeper = router.deeper or {}
    router.deeper[sub(prefix, 1, slash)] = true
    slash = find(prefix, "/", slash + 1, true)
  end
end

--- Builds a router. Of two routes for one path, the first counts.
---@param routes table[]
---@return table
function _M.new(routes)
  local router = {}
  for rank, route in ipairs(routes) do
    if route.exact then
      router.exact = router.exact or {}
      router.exact[route.exact] = router.exact[route.exact] or route
    end
    if route.prefix == "/" then
      router.root = router.root or route
    elseif route.prefix then
      add_prefix(router, route)
    end
    if route.regex then
      add_regex(router, route, rank)
    end
    if route.nested then
      route.inner = _M.new(route.nested)
    end
  end
  return router
end

-- It calls itself, as a loop would end the JIT's trace of the whole request here.
local function by_segments(router, path, from, best)
  local slash = find(path, "/", from, true)
  if not slash then
    return best
  end
  local prefix = sub(path, 1, slash)
  best = router.prefixes[prefix] or best
  if router.deeper and router.deeper[prefix] then
    return by_segments(router, path, slash + 1, best)
  end
  return best
end

local function by_odd_lengths(router, path, best)
  for _, length in ipairs(router.odd_lengths) do
    local route = #path >= length and router.prefixes[sub(path, 1, length)]
    if route then
      return best and #best.prefix > length and best or route
    end
  end
  return best
end

local function longest_prefix(router, path)
  local best = router.root
  if router.prefixes then
    best = by_segments(router, path, 2, best)
  end
  if router.odd_lengths then
    return by_odd_lengths(router, path, best)
  end
  return best
end

-- A regex that fails, as by running too long, counts as a match with an error:
-- the request must not fall through to a route that is guarded less.
local function first_regex(router, path, account)
  local folded, lengths = lower(path), router.literal_lengths
  local best, failure
  for i = 1, #lengths do
    local routes = lengths[i] <= #path and router.regexes[sub(folded, 1, lengths[i])]
    for j = 1, routes and #routes or 0 do
      local regex = routes[j].regex
      if best and best.regex.rank < regex.rank then
        break
      end
      local from, err = 1, nil
      if regex.pattern then
        from, err = timed_regex.find(account, path, regex.pattern, regex.options)
      end
      if from or err then
        best, failure = routes[j], err
        break
      end
    end
  end
  return best, failure
end

--- Returns the route for a path.
---@param router table
---@param path string
---@param account table whose time the regexes take
---@return table? route, string? err
function _M.match(router, path, account)
  local route = router.exact and router.exact[path]
  local err
  if not route then
    route = longest_prefix(router, path)
    if router.regexes and not (route and route.final) then
      local by_regex
      by_regex, err = first_regex(router, path, account)
      route = by_regex or route
    end
  end
  if route and route.inner and not err then
    local nested, nested_err = _M.match(route.inner, path, account)
    return nested or route, nested_err
  end
  return route, err
end

return _M
