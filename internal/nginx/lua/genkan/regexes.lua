-- Frees the compiled regexes of paths that are gone. ngx.re keeps each until its cache
-- is full, and with no reloads a worker lives long enough to fill it.
local compile = require("resty.core.regex").re_match_compile

local SWEEP_SECONDS = 30

local _M = {}

-- A route's regex leaves `held` when its host is collected. `known` outlasts that until the next sweep.
local held, known = setmetatable({}, { __mode = "k" }), {}

-- ngx.re offers no way to its cache. Should a later version hide it elsewhere, only its own bound applies.
local function cache()
  for i = 1, debug.getinfo(compile, "u").nups do
    local name, value = debug.getupvalue(compile, i)
    if name == "regex_match_cache" then
      return value
    end
  end
end

--- Keeps a regex compiled for as long as its table is in use.
---@param regex { pattern: string, options: string }
function _M.hold(regex)
  local key = regex.pattern .. "\0" .. regex.options -- as ngx.re has it
  held[regex], known[key] = key, true
end

--- Frees the regexes that are no longer held.
---@return integer count of those that stay compiled
function _M.sweep()
  local compiled, live = cache(), {}
  for _, key in pairs(held) do
    live[key] = true
  end
  for key in pairs(known) do
    if compiled and not live[key] then
      compiled:delete(key)
    end
  end
  known = live
  return compiled and compiled:count() or 0
end

--- Starts the worker's upkeep.
function _M.init_worker()
  assert(ngx.timer.every(SWEEP_SECONDS, _M.sweep))
end

return _M
