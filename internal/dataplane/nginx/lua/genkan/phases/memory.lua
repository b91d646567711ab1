-- Decides when a worker collects garbage and gives memory back.
local libc = require("genkan.ffi.libc")

local SPARE_KIB, PACE_SECONDS, TRIM_SECONDS = 1024, 1, 30

local _M = {}

-- A small heap would be marked far too often, and a large one, which is mostly decoded hosts, would double in garbage.
local function pace()
  collectgarbage("setpause", 140 + math.floor(100 * SPARE_KIB / collectgarbage("count")))
end

--- Starts the worker's upkeep.
function _M.init_worker()
  pace()
  assert(ngx.timer.every(PACE_SECONDS, pace))
  -- The Lua module would do this every 1,000 requests, each time dropping pages that the next ones need.
  assert(ngx.timer.every(TRIM_SECONDS, libc.trim_memory))
end

return _M
