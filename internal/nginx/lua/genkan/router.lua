-- Matches a path against a host's routes, by NGINX's rules: an exact match, else the
-- first regex, else the longest prefix. Prefixes, and regexes by their literal
-- starts, are looked up by length, so the number of routes hardly matters.
local byte, lower, sub = string.byte, string.lower, string.sub
local re_find = ngx.re.find

local SLASH = byte("/")
-- PCRE bounds each match. These bound a request's matches together, in CPU time.
local REGEX_SECONDS, TRIES_PER_CLOCK = 0.25, 32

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
  router.regexes, router.literal_lengths = router.regexes or {}, router.literal_lengths or {}
  router.regexes[literal] = router.regexes[literal] or {}
  table.insert(router.regexes[literal], route)
  add_length(router.literal_lengths, #literal)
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
      router.prefixes, router.lengths = router.prefixes or {}, router.lengths or {}
      router.prefixes[route.prefix] = router.prefixes[route.prefix] or route
      router.mid_segment = router.mid_segment or byte(route.prefix, -1) ~= SLASH or nil
      add_length(router.lengths, #route.prefix)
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

local function longest_prefix(router, path)
  local lengths = router.lengths
  if lengths then
    for i = 1, #lengths do
      local length = lengths[i]
      if router.mid_segment or byte(path, length) == SLASH then
        local route = router.prefixes[sub(path, 1, length)]
        if route and #path >= length then
          return route
        end
      end
    end
  end
  return router.root
end

-- A regex that fails, as by running too long, counts as a match with an error:
-- the request must not fall through to a route that is guarded less.
local function first_regex(router, path)
  local folded, lengths = lower(path), router.literal_lengths
  local tries, best, failure, deadline = 0, nil, nil, nil
  for i = 1, #lengths do
    local routes = lengths[i] <= #path and router.regexes[sub(folded, 1, lengths[i])]
    for j = 1, routes and #routes or 0 do
      local regex = routes[j].regex
      if best and best.regex.rank < regex.rank then
        break
      end
      local from, _, err = 1, nil, nil
      if regex.pattern then
        from, _, err = re_find(path, regex.pattern, regex.options)
        tries = tries + 1
        if tries % TRIES_PER_CLOCK == 0 and not from then
          local now = os.clock()
          deadline = deadline or now + REGEX_SECONDS
          if now > deadline then
            return routes[j], "the host's regex paths together take too long"
          end
        end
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
---@return table? route, string? err
function _M.match(router, path)
  local route = router.exact and router.exact[path]
  local err
  if not route then
    route = longest_prefix(router, path)
    if router.regexes and not (route and route.final) then
      local by_regex
      by_regex, err = first_regex(router, path)
      route = by_regex or route
    end
  end
  if route and route.inner and not err then
    local nested, nested_err = _M.match(route.inner, path)
    return nested or route, nested_err
  end
  return route, err
end

return _M
