-- Sends the controller what a worker has counted since its last report. The controller
-- keeps the totals, so they outlast workers, reloads and NGINX itself.
local agent = require("genkan.net.agent")
local boot = require("genkan.boot")
local clear = require("table.clear")

local INTERVAL, INTERVAL_WHILE_EXITING = 1, 0.1
local SERIES_PER_REPORT = 500

local _M = {}

local queue, ticking, sending = {}, false, false
-- A report that may not have arrived is sent again as it is; the controller knows it by its ID.
local unsent, serial = nil, 0

-- Empties a series into a list of cell numbers, each followed by its count.
local function drain(series)
  local cells, counts = series.cells, {}
  for cell = 0, boot.counting.cells - 1 do
    if cells[cell] ~= 0 then
      counts[#counts + 1] = cell
      counts[#counts + 1], cells[cell] = cells[cell], 0
    end
  end
  if series.native then
    for key, count in pairs(series.native) do
      counts[#counts + 1] = key
      counts[#counts + 1] = count
    end
    clear(series.native)
  end
  series.queued = false
  return { labels = series.labels, counts = counts }
end

local function compose(batch)
  local list = {}
  for i = 1, math.min(#batch, SERIES_PER_REPORT) do
    list[i] = drain(table.remove(batch))
  end
  serial = serial + 1
  return { id = ("%d %.3f %d"):format(ngx.worker.pid(), ngx.now(), serial), series = list }
end

local function send_all()
  local batch = queue
  queue = {}
  while unsent or batch[1] do
    unsent = unsent or compose(batch)
    local answer, err = agent.ask("/metrics", unsent)
    if not answer then
      ngx.log(ngx.WARN, "cannot report the request metrics: ", err)
      table.move(batch, 1, #batch, #queue + 1, queue)
      return false
    end
    unsent = nil
  end
  return true
end

local function flush()
  if sending or not (unsent or queue[1]) then
    return
  end
  sending = true
  repeat
    -- NGINX runs an exiting worker's timers at once, so only a sleep gathers its last requests.
    if ngx.worker.exiting() then
      ngx.sleep(INTERVAL_WHILE_EXITING)
    end
    local sent = send_all()
  until not (sent and ngx.worker.exiting() and queue[1]) -- a worker must end even if the controller has
  sending = false
end

--- Has the next report take a series.
---@param series Series
function _M.queue(series)
  series.queued, queue[#queue + 1] = true, series
  if not ngx.worker.exiting() then
    -- The timer repeats, since NGINX drops a run for which it has no connection left.
    ticking = ticking or ngx.timer.every(INTERVAL, flush)
  elseif not sending then
    ngx.timer.at(0, flush)
  end
end

return _M
