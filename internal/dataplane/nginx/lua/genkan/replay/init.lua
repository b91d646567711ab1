-- The control endpoint of the NGINX that `genkan replay` starts. No NGINX that serves traffic loads it.
-- One call has many logged requests, as a call for each would cost more than routing them does.
local cjson = require("cjson")
local logged = require("genkan.replay.logged")

logged.install()
local trial = logged.within(require, "genkan.replay.trial")
local control = require("genkan.phases.control")
local outcomes = require("genkan.replay.outcomes")

local _M = {}

local out, length = {}, 0

local function write(before, number)
  out[length + 1], out[length + 2], length = before, number, length + 2
end

-- Returns a roll for each backend that the route's weights can choose.
local function rolls_of(route)
  local rolls, sum = {}, 0
  local split = route.split_from and route.split_from.split
  for i, other in ipairs(split or route.canaries) do
    local up_to = split and other.weight_up_to / split[#split].weight_up_to or math.min(1, sum + (other.share or 0))
    rolls[#rolls + 1] = (up_to > sum or split and i == #split and not rolls[1]) and (sum + up_to) / 2 or nil
    sum = up_to
  end
  rolls[#rolls + 1] = sum < 1 - 1e-9 and (sum + 1) / 2 or nil
  return rolls
end

local function try_scheme(before, values, place, scheme)
  local number, route, guessed_in = trial.run(values, place, scheme)
  if route and (route.split_from or route.canaries) then
    route.rolls = route.rolls or rolls_of(route)
    for i, roll in ipairs(route.rolls) do
      write(i == 1 and before or ",", (trial.run(values, place, scheme, roll)))
    end
  else
    write(before, number)
  end
  return number, guessed_in
end

-- Where only the redirect to HTTPS asks for the scheme, the outcome over HTTP follows from that over HTTPS. This halves the work.
local redirects = {}

local function try_place(before, values, place)
  local number, guessed_in = try_scheme(before, values, place, "https")
  if guessed_in == "httpsRedirect" and (logged.fact("sent_http_location") or "") == "" then
    redirects[number] = redirects[number] or trial.run(values, place, "http")
    write("/", redirects[number])
  elseif guessed_in then
    try_scheme("/", values, place, "http")
  end
end

-- The answer has a line for each request. Spaces part its places, a slash parts HTTPS from HTTP where
-- the scheme matters and is not known, and commas part the outcomes among which weights choose.
local function try_all(batch)
  logged.declare(batch.names)
  for _, values in ipairs(batch.requests) do
    for i, place in ipairs(batch.places[values[#values]]) do
      try_place(i == 1 and "\n" or " ", values, place)
    end
  end
end

--- The content phase of the control server. See the type question in Go for what is posted to /replay.
function _M.serve()
  if ngx.var.uri ~= "/replay" then
    return control.serve()
  end
  ngx.req.read_body()
  length = 0
  logged.within(try_all, cjson.decode(ngx.req.get_body_data()))
  ngx.print(cjson.encode({ outcomes = outcomes.take_new() }), table.concat(out, "", 1, length))
end

return _M
