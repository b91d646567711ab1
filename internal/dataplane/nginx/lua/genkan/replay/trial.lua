-- Takes one logged request through the pipeline, and notes what its outcome rests on that the log cannot tell.
local answer = require("genkan.request.answer")
local clear = require("table.clear")
local dry_run = require("genkan.phases.dry_run")
local logged = require("genkan.replay.logged")
local lookup = require("genkan.routing.lookup")
local outcomes = require("genkan.replay.outcomes")
local pipeline = require("genkan.routing.pipeline")
local stages = require("genkan.filters")

-- The place in the access stage from which on filters only shape what the backend gets.
local shaping
for _, filter in ipairs(stages.access) do
  shaping = shaping or filter.begins_shaping and filter.order.access
end

local state, explanation = {}, {}
local step, doubts, guessed_in

local _M = {}

local function doubt(what)
  what = what .. " "
  if not doubts:find(what, 1, true) then
    doubts = doubts .. what
  end
end

local function chooses_by_request(canaries)
  for _, canary in ipairs(canaries) do
    if canary.header or canary.cookie then
      return true
    end
  end
end

-- Filters also read variables that have no say in where the request goes.
function logged.on_unknown(name)
  if name == "host" and step ~= "script" then
    return
  elseif step == "backend" then
    return state.route.canaries and doubt(chooses_by_request(state.route.canaries) and "canary=" .. name or "session")
  elseif step == "route" and name:find("^cookie_") then
    return doubt("session")
  elseif step == "access" then
    return name == "remote_addr" and doubt("client")
  elseif step ~= "crossOrigin" or logged.fact("request_method") == "OPTIONS" then
    return doubt("variable=" .. name)
  end
end

function logged.on_guess()
  guessed_in = guessed_in or step
end

function logged.wanted_headers()
  local host = state.host
  if not host.wanted_headers then
    host.wanted_headers = {}
    for _, route in ipairs(host.routes) do
      for _, header in ipairs(route.when and route.when.headers or {}) do
        table.insert(host.wanted_headers, header.name)
      end
    end
  end
  return host.wanted_headers
end

local function note(_, name, outcome)
  if outcome == "skipped" then
    doubt(name)
  else
    step = name
  end
end

local function visit(filter, _, config)
  local name = filter.name
  if (filter.order.access or 0) >= shaping then
    step = "backend"
    return not state.backend and filter.always and 404 or nil
  elseif filter.side_effects and name ~= "tracing" then
    doubt(name)
  end
  step = name
  local status, location, body = dry_run.call(filter, state, config)
  if name == "access" and status and state.challenges and (config.identity or logged.fact("remote_user") ~= "") then
    status = doubt(config.identity and "token" or "password") -- no log has it, so it is taken to be right
  elseif name == "signIns" then
    doubt("token")
  elseif name == "maxBody" and not status and (tonumber(logged.fact("body_at_most")) or math.huge) > config then
    doubt(name)
  end
  if type(status) ~= "number" then
    step = "route"
  end
  return status, location, body
end

local driver = dry_run.driver(note, visit)

-- A log's redirects name the ports of the pod that wrote it, and the host as the client spelled it.
local function plain(url)
  return (url:gsub("^%a+://[^/?]*", function(origin)
    return (origin:lower():gsub(":%d+$", ""):gsub("%.$", ""))
  end))
end

local function has_moved(place, location)
  local before = not place.vague and logged.fact("sent_http_location") or ""
  return before ~= "" and plain(before) ~= plain(answer.absolute(state, location))
end

--- Returns the number of the request's outcome, the route that it took, and the first step that rests on the assumed scheme.
---@param values table the line
---@param place Place
---@param scheme string what to assume if the line does not say
---@param roll number? from 0 up to 1, for the choice among weighted backends
---@return integer outcome, table? route, string? step
function _M.run(values, place, scheme, roll)
  logged.begin(values, place, scheme)
  clear(state)
  state.explanation, state.roll = explanation, roll
  step, doubts, guessed_in = "route", "", nil
  lookup.begin(state)
  local status, location, body = pipeline.start(state, driver)
  for _, skipped in ipairs(explanation) do -- the checks of an auth service, a token or a session
    doubt(skipped.filter)
  end
  clear(explanation)
  if status == 401 and not body and state.policy.sign_in then
    status = 302
  end
  status = status and (tonumber(status) or 200)
  local moved = status and location and has_moved(place, location) or false
  return outcomes.number(state, status, step, doubts, moved), state.route, guessed_in
end

return _M
