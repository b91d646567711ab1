-- The cache of compiled regexes, to which ngx.re offers no way.
--
-- Probe: regex_cache. Without it, only the cache's own bound frees regexes.
local boot = require("genkan.boot")

local _M = {}

--- Returns the cache, a resty.lrucache, if it is within reach and anything has been compiled.
---@return table?
function _M.cache()
  if boot.failedProbes.regex_cache then
    return nil
  end
  local compile = require("resty.core.regex").re_match_compile
  for i = 1, debug.getinfo(compile, "u").nups do
    local name, value = debug.getupvalue(compile, i)
    if name == "regex_match_cache" then
      return value
    end
  end
end

--- Returns a regex's key in the cache.
---@param pattern string
---@param options string
---@return string
function _M.key(pattern, options)
  return pattern .. "\0" .. options
end

return _M
