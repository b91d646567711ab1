-- Matches a request against a host's routes, by NGINX's rules: an exact match, else the first
-- regex, else the longest prefix. A route whose conditions do not hold is passed over. Prefixes are
-- looked up segment by segment, and regexes by their literal starts, so the number of routes hardly matters.
local conditions = require("genkan.routing.conditions")
local regex_cache = require("genkan.routing.regex_cache")
local timed_regex = require("genkan.routing.timed_regex")

local byte, find, lower, sub = string.byte, string.find, string.lower, string.sub

local SLASH = byte("/")

local _M = {}

-- A router writes nothing of its own into a route, which the next version of a host may share with this one.

-- The routes for one path are added from the last to the first. After one without conditions, none is ever tried.
local function prepend(others, route)
  return route.when and { when = route.when, route = route, others = others } or route
end

local function add_length(lengths, length)
  for i = 1, #lengths + 1 do
    if lengths[i] == length then
      return
    elseif not lengths[i] or lengths[i] < length then
      return table.insert(lengths, i, length)
    end
  end
end

-- The list of a literal start holds each of its routes, followed by that route's rank.
local function add_regex(router, route, rank)
  local regex = route.regex
  local literal = regex.literal or ""
  if not regex.options then
    regex.options = regex.caseSensitive and "jo" or "joi"
    if regex.pattern then
      regex_cache.hold(regex)
    end
    -- The usual path of a rewrite-target, which matches for certain if a slash follows its literal start.
    if not regex.caseSensitive and lower(regex.pattern or "") == "^" .. literal .. "(/|$)(.*)" then
      regex.slash_at = #literal + 1
    end
  end
  router.regexes, router.literal_lengths = router.regexes or {}, router.literal_lengths or {}
  local list = router.regexes[literal]
  if list then
    list[#list + 1], list[#list + 2] = route, rank
  else
    router.regexes[literal] = { route, rank }
    add_length(router.literal_lengths, #literal)
  end
end

-- `deeper` marks the segments that lead on to a longer prefix.
local function add_prefix(router, route)
  local prefix = route.prefix
  router.prefixes = router.prefixes or {}
  router.prefixes[prefix] = prepend(router.prefixes[prefix], route)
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

local function new_tier(routes, router)
  for rank = #routes, 1, -1 do
    local route = routes[rank]
    if route.exact then
      router.exact = router.exact or {}
      router.exact[route.exact] = prepend(router.exact[route.exact], route)
    end
    if route.prefix == "/" then
      router.root = prepend(router.root, route)
    elseif route.prefix then
      add_prefix(router, route)
    end
  end
  for rank, route in ipairs(routes) do
    if route.regex then
      add_regex(router, route, rank)
    end
    if route.when then
      router.conditional = true
    end
    if route.nested and not route.inner then
      route.inner = _M.new(route.nested)
    end
  end
  return router
end

--- Builds a router. Of the routes for one path, the first whose conditions hold counts.
--- Each further tier has a router of its own, for the requests that the one above has no route for.
---@param routes table[]
---@param into table? gets the router's fields, and is returned
---@return table
function _M.new(routes, into)
  local count = #routes
  for last = 1, count - 1 do
    if routes[last].tier ~= routes[last + 1].tier then
      local router = new_tier(table.move(routes, 1, last, 1, {}), into or {})
      router.below = _M.new(table.move(routes, last + 1, count, 1, {}))
      return router
    end
  end
  return new_tier(routes, into or {})
end

-- Each of these returns a route, and an error if one of its regexes failed, as by running too long.
-- That counts as a match: the request must not fall through to a route that is guarded less.
-- Those that most requests need call themselves, as a loop would end the JIT's trace of the whole request.

local function first_that_holds(first, account, parsed)
  if not first or not first.when then
    return first
  end
  local holds, err = conditions.hold(first.when, parsed, account)
  if holds or err then
    return first.route, err
  end
  return first_that_holds(first.others, account, parsed)
end

local function by_segments(router, path, from, account, parsed, best, failure)
  local slash = find(path, "/", from, true)
  if not slash then
    return best, failure
  end
  local prefix = sub(path, 1, slash)
  local route, err = first_that_holds(router.prefixes[prefix], account, parsed)
  if route then
    best, failure = route, err
  end
  if router.deeper and router.deeper[prefix] then
    return by_segments(router, path, slash + 1, account, parsed, best, failure)
  end
  return best, failure
end

local function longest_prefix(router, path, account, parsed)
  local best, failure = first_that_holds(router.root, account, parsed)
  if router.prefixes then
    best, failure = by_segments(router, path, 2, account, parsed, best, failure)
  end
  if router.odd_lengths then
    for _, length in ipairs(router.odd_lengths) do
      if #path >= length and not (best and #best.prefix > length) then
        local route, err = first_that_holds(router.prefixes[sub(path, 1, length)], account, parsed)
        if route then
          return route, err
        end
      end
    end
  end
  return best, failure
end

-- Tries the routes of one literal start, from the one at `at`, for as long as they rank before `best`.
local function first_of_literal(routes, at, path, account, parsed, best, failure, rank)
  local route = routes[at]
  if not route or best and rank < routes[at + 1] then
    return best, failure, rank
  end
  local regex, matches, err = route.regex, true, nil
  if regex.pattern and not (regex.slash_at and byte(path, regex.slash_at) == SLASH) then
    matches, err = timed_regex.find(account, path, regex.pattern, regex.options)
  end
  if matches and route.when then
    matches, err = conditions.hold(route.when, parsed, account)
  end
  if matches or err then
    return route, err, routes[at + 1]
  end
  return first_of_literal(routes, at + 2, path, account, parsed, best, failure, rank)
end

local function first_regex(router, at, path, folded, account, parsed, best, failure, rank)
  local length = router.literal_lengths[at]
  if not length then
    return best, failure
  end
  local routes = length <= #path and router.regexes[sub(folded, 1, length)]
  if routes then
    best, failure, rank = first_of_literal(routes, 1, path, account, parsed, best, failure, rank)
  end
  return first_regex(router, at + 1, path, folded, account, parsed, best, failure, rank)
end

--- Returns the route for the current request, at a path.
---@param router table
---@param path string
---@param account RegexAccount whose time the regexes take
---@return table? route, string? err
function _M.match(router, path, account)
  local parsed = router.conditional and {}
  local route, err = first_that_holds(router.exact and router.exact[path], account, parsed)
  if not route or route.yields and not err then
    if not route then
      route, err = longest_prefix(router, path, account, parsed)
    end
    if router.regexes and not (route and route.final) then
      local by_regex, regex_err = first_regex(router, 1, path, lower(path), account, parsed)
      if by_regex then
        route, err = by_regex, regex_err
      end
    end
    if not route and router.below then
      return _M.match(router.below, path, account)
    end
  end
  if route and route.inner and not err then
    local nested, nested_err = _M.match(route.inner, path, account)
    return nested or route, nested_err
  end
  return route, err
end

--- Returns a route that matches as another does, for use in a second router.
---@param route table
---@return table
function _M.match_of(route)
  local regex = route.regex
  return {
    exact = route.exact, prefix = route.prefix, final = route.final, when = route.when,
    regex = regex and { pattern = regex.pattern, literal = regex.literal, caseSensitive = regex.caseSensitive },
  }
end

return _M
