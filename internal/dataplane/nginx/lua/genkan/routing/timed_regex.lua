-- Runs tenants' regexes. PCRE bounds the steps of each; this bounds the time of a request's together.
local now = require("genkan.ffi.libc").coarse_time
local traces = require("genkan.traces")

local re_find, re_match = ngx.re.find, ngx.re.match

local _M = { SECONDS = 0.25, TOO_LONG = "the request's regexes together take too long" }

local cpu_seconds = 0

-- Time in which the worker did not run must not count. For an account's first entry there
-- is no recent reading of the CPU's time to tell that by, so it cannot use up the account alone.
local function charge(account, seconds)
  local before = cpu_seconds
  cpu_seconds = os.clock()
  seconds = math.min(seconds, cpu_seconds - before)
  account.regex_seconds = account.regex_seconds and account.regex_seconds + seconds or math.min(seconds, _M.SECONDS / 2)
end

-- PCRE counts steps anew at each place where a match may start, so a long subject could take
-- thousands of times its limit. Such a subject is searched in stretches of this many places.
local STRETCH = 64
local MAX_KNOWN = 20000

local function is_anchored(pattern)
  local plain = pattern:gsub("^%(%?%-?i%)", ""):gsub("\\[^Q]", "_"):gsub("%[%^?[^]^[][^][]*%]", "_")
  if plain:find("|", 1, true) and (plain:find("[[\\#]") or plain:gsub("%b()", ""):find("|", 1, true)) then
    return false
  end
  return plain:find("^%^") or plain:find("^%.%*") -- PCRE itself tries the second only at the start of a line
end

local in_stretches, known = {}, 0

-- Returns a pattern that tries one stretch under one count, or false if there is no need.
local function stretched(pattern)
  if in_stretches[pattern] == nil then
    if known == MAX_KNOWN then
      in_stretches, known = {}, 0
    end
    local rest = pattern
    while rest:find("^%(%*[%u%d_=]+%)") do -- these must stay in front
      rest = rest:match("^%b()(.*)")
    end
    -- What follows the pattern ends an open \Q or comment.
    in_stretches[pattern], known = not is_anchored(pattern)
      and ("%s\\G(?s:.{0,%d}?)\\K(?:%s\\E(?x)\n)"):format(pattern:sub(1, #pattern - #rest), STRETCH - 1, rest), known + 1
  end
  return in_stretches[pattern]
end

local function timed(run, account, subject, pattern, options, context)
  if account.regex_seconds and account.regex_seconds >= (account.regex_limit or _M.SECONDS) then
    return nil, _M.TOO_LONG
  end
  local began = now()
  local found, err = run(subject, pattern, options, context)
  local seconds = now() - began
  if seconds > 0 then
    charge(account, seconds)
  end
  return found, err
end

local function bounded(run)
  return function(account, subject, pattern, options)
    local by_stretch = #subject > STRETCH and stretched(pattern)
    if not by_stretch then
      return timed(run, account, subject, pattern, options)
    end
    for from = 1, #subject + 1, STRETCH do
      local found, err = timed(run, account, subject, by_stretch, options, { pos = from })
      if found or err then
        return found, err
      end
    end
  end
end

--- The time that some regexes have taken together. A request's state is one, and so is any empty table.
---@class RegexAccount
---@field regex_seconds number?
---@field regex_limit number? in place of SECONDS

---@alias Match fun(account: RegexAccount, subject: string, pattern: string, options: string): any, string?

--- Returns where a regex matches, or nil and perhaps an error.
---@type Match
_M.find = bounded(function(subject, pattern, options, context)
  local from, _, err = re_find(subject, pattern, options, context)
  return from, err
end)

--- Returns a regex's captures, or nil and perhaps an error.
---@type Match
_M.captures = bounded(function(subject, pattern, options, context)
  traces.split() -- ngx.re.match collects them in a loop
  return re_match(subject, pattern, options, context)
end)

return _M
