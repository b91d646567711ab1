-- A worker's memory of the sound tokens and sessions. Each is kept under its whole text and the settings that judged it.
local excess = require("genkan.quotas.excess")

local MAX_BYTES, SWEEP_SECONDS = 16 * 1024 * 1024, 60
-- About what the tables of one verdict take.
local OVERHEAD = 400

---@class Verdict what package identity says of a token or a session
---@field status integer
---@field reason string?
---@field headers string[]?
---@field until number?
---@field cookies string[]?
---@field host string? set here: the host that a session was sent to
---@field bytes integer? set here

--- The verdicts by namespace, then by the ID of the settings, and then by the credential.
---@type table<string, table<string, table<string, Verdict>>>
local kept = {}
local total, sweep_at = 0, 0

local _M = {}

--- Returns a verdict that still holds.
---@param config table
---@param credential string
---@return Verdict?
function _M.get(config, credential)
  local by_id = kept[config.namespace]
  local verdicts = by_id and by_id[config.id]
  local verdict = verdicts and verdicts[credential]
  return verdict and ngx.now() < verdict["until"] and verdict or nil
end

-- Returns the bytes that are left.
local function drop_expired(by_id)
  local bytes, now = 0, ngx.now()
  for id, verdicts in pairs(by_id) do
    for credential, verdict in pairs(verdicts) do
      if now < verdict["until"] then
        bytes = bytes + verdict.bytes
      else
        verdicts[credential] = nil
      end
    end
    by_id[id] = next(verdicts) and verdicts or nil
  end
  return bytes
end

-- It makes room for a quarter more, so that sweeps stay rare.
local function sweep()
  local sizes, namespaces = {}, {}
  total, sweep_at = 0, ngx.now() + SWEEP_SECONDS
  for namespace, by_id in pairs(kept) do
    sizes[namespace], namespaces[#namespaces + 1] = drop_expired(by_id), namespace
    total, kept[namespace] = total + sizes[namespace], next(by_id) and by_id or nil
  end
  table.sort(namespaces, function(a, b)
    return sizes[a] < sizes[b]
  end)
  while total > MAX_BYTES * 3 / 4 do
    local largest = table.remove(namespaces)
    total, kept[largest] = total - sizes[largest], nil
    excess.note("verdicts", largest)
  end
end

--- Keeps a verdict, if the agent has said for how long.
---@param config table
---@param credential string
---@param verdict Verdict
function _M.put(config, credential, verdict)
  if not verdict["until"] then
    return
  elseif total > MAX_BYTES or ngx.now() > sweep_at then
    sweep()
  end
  local by_id = kept[config.namespace] or {}
  local verdicts = by_id[config.id] or {}
  verdict.bytes = OVERHEAD + #credential + #table.concat(verdict.headers or {})
  kept[config.namespace], by_id[config.id], verdicts[credential], total = by_id, verdicts, verdict, total + verdict.bytes
end

return _M
