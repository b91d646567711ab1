-- Frees compiled regexes that are no longer used. ngx.re keeps each until its cache
-- is full, and with no reloads a worker lives long enough to fill it.
local ffi_regex = require("genkan.ffi.regex")

local SWEEP_SECONDS = 30
-- The cache is in order of use, so whatever is behind this entry has been idle since the last sweep.
local BOOKMARK = "swept"

local _M = {}

-- A route's regex leaves this when its host is collected.
local held = setmetatable({}, { __mode = "k" })

--- Keeps a path's regex compiled while idle too: one request may try thousands, within a time limit.
---@param regex { pattern: string, options: string }
function _M.hold(regex)
  held[regex] = ffi_regex.key(regex.pattern, regex.options)
end

--- Frees the regexes that are neither held nor were used since the last sweep.
---@return integer count of those that stay compiled
function _M.sweep()
  local compiled, live, idle = ffi_regex.cache(), {}, false
  if not compiled then
    return 0
  end
  for _, key in pairs(held) do
    live[key] = true
  end
  for _, key in ipairs(compiled:get_keys()) do
    if idle and not live[key] then
      compiled:delete(key)
    end
    idle = idle or key == BOOKMARK
  end
  compiled:set(BOOKMARK, true)
  return compiled:count() - 1
end

--- Starts the worker's upkeep.
function _M.init_worker()
  assert(ngx.timer.every(SWEEP_SECONDS, _M.sweep))
end

return _M
