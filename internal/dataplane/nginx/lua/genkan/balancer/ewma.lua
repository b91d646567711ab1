-- Takes the quicker of two endpoints chosen by chance, by a moving average of their response times.
local boot = require("genkan.boot")

local DECAY_SECONDS = 10
-- Without this, a pod that fails at once would look the quickest.
local FAILURE_SECONDS = 1

---@type Picker
local _M = { description = "the quicker of two pods (EWMA)" }

-- Drops the scores of endpoints that are gone, once for each version of the backend.
local function scores_of(backend)
  if not backend.scored then
    local old, scores = backend.scores or {}, {}
    for _, endpoint in ipairs(backend.endpoints) do
      scores[endpoint.peer] = old[endpoint.peer] or { seconds = 0, at = 0 }
    end
    backend.scores, backend.scored = scores, true
  end
  return backend.scores
end

-- An old score fades, so that a pod that was slow gets another chance.
local function weight(score)
  return math.exp((score.at - ngx.now()) / DECAY_SECONDS)
end

-- Returns the place of the first usable endpoint among `count`, from a random one of those after `start`.
local function draw(endpoints, usable, start, count)
  local offset = math.random(math.max(count, 1))
  for i = 1, count do
    local at = (start + (offset + i) % count) % #endpoints + 1
    if not usable or usable(endpoints[at]) then
      return at
    end
  end
end

function _M.pick(backend, usable)
  local endpoints = backend.endpoints
  local first = draw(endpoints, usable, 0, #endpoints)
  local second = first and draw(endpoints, usable, first, #endpoints - 1)
  if not second then
    return endpoints[first]
  end
  local a, b = endpoints[first], endpoints[second]
  local scores = scores_of(backend)
  local score_a, score_b = scores[a.peer], scores[b.peer]
  local seconds_a, seconds_b = score_a.seconds * weight(score_a), score_b.seconds * weight(score_b)
  if boot.reads.balancer_ewma_score then
    ngx.var.balancer_ewma_score = math.min(seconds_a, seconds_b)
  end
  return seconds_a <= seconds_b and a or b
end

function _M.done(backend, endpoint, failed)
  local score = scores_of(backend)[endpoint.peer]
  local seconds = tonumber((ngx.var.upstream_response_time or ""):match("([%d.]+)$")) or 0
  seconds = failed and math.max(seconds, FAILURE_SECONDS) or seconds
  local kept = weight(score)
  -- A slow answer counts at once; quick ones win trust back over time.
  score.seconds, score.at = math.max(seconds, score.seconds * kept + seconds * (1 - kept)), ngx.now()
end

return _M
