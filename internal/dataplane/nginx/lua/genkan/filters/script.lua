-- Runs set, if, rewrite, return and break as NGINX's rewrite module does. Redirects
-- and rewrite-target are such steps too.
local excess = require("genkan.quotas.excess")
local regex_captures = require("genkan.routing.timed_regex").captures
local request = require("genkan.request")
local response_headers = require("genkan.filters.response_headers")
local template = require("genkan.request.template")
local traces = require("genkan.traces")
local vars = require("genkan.ffi.vars")

local var = ngx.var

---@type Filter
local _M = { name = "script", order = { host = 30, rewrite = 60 } }

---@class (partial) State
---@field moved boolean? set when a rewrite asks for the path to be routed again
---@field quiet boolean? set when an `if` block has switched the access log off

local STOP = "stop"

-- What NGINX escapes in a capture that goes into a query or a redirect.
local UNSAFE_IN_QUERY = '[%z\1-\32"#%%&+;<>?\\^`{|}\127-\255]'

local function escape_capture(value)
  if var.request_uri:find("^[^?]*[%%+]") then -- else the path had no escapes to restore
    return template.escape(value, UNSAFE_IN_QUERY)
  end
  return value
end

-- In a redirect NGINX undoes the escapes of printable characters again, up to the query.
local function unescape_redirect(text)
  local in_query = false
  return (text:gsub("([?%%])(%x?%x?)", function(mark, digits)
    local code = mark == "%" and #digits == 2 and tonumber(digits, 16)
    local plain = not in_query and code and code > 0x25 and code < 0x7f and string.char(code)
    in_query = in_query or mark == "?" or plain == "?"
    return plain
  end))
end

local function prepare_steps(steps)
  for _, step in ipairs(steps) do
    local set, when, rewrite, answer = step.set, step.when, step.rewrite, step.answer
    if set then
      set.value = template.text(set.value)
    elseif when then
      when.subject, when.equals = template.text(when.subject), template.text(when.equals)
      when.steps = prepare_steps(when.steps or {})
      when.response = when.response and response_headers.prepare(when.response)
    elseif rewrite then
      rewrite.path = template.text(rewrite.path, rewrite.redirect and escape_capture)
      rewrite.query = template.text(rewrite.query, escape_capture)
    elseif answer then
      answer.location, answer.body = template.line(answer.location), template.text(answer.body)
    end
  end
  return steps
end

function _M.prepare(steps, policy)
  for _, step in ipairs(steps) do
    if step.when and step.when.response and policy then
      policy.response = policy.response or {} -- so that the response filters run
    end
  end
  return prepare_steps(steps)
end

local function may_name_groups(regex)
  return regex:find("<", 1, true) or regex:find("'", 1, true)
end

local function match(state, subject, regex)
  local captures, err = regex_captures(state, subject, regex, "jo")
  if err then
    ngx.log(ngx.ERR, "the regex ", regex, " failed: ", err)
    excess.note("regex_time", state.policy.source.namespace)
    return nil, err
  end
  state.captures = captures or false
  if captures and may_name_groups(regex) then -- named captures outlast later regexes
    for name, value in pairs(captures) do
      if type(name) == "string" then
        template.assign(state, "." .. name:lower(), value or "")
      end
    end
  end
  return captures
end

local function holds(state, when)
  local subject = when.subject(state)
  local result, err
  if when.regex then
    result, err = match(state, subject, when.regex)
  elseif when.equals then
    result = subject == when.equals(state)
  else
    result = subject ~= "" and subject ~= "0"
  end
  return (not result) == (when.negate or false), err
end

local function regex_of(route)
  route.rewriteFrom = route.rewriteFrom or "(?i)" .. route.path
  return route.rewriteFrom
end

local function run_rewrite(state, rewrite)
  local uri = vars.get("uri")
  local matched, err = match(state, uri, rewrite.regex or regex_of(state.route))
  if not matched then
    return err and 500
  end
  local path, query = rewrite.path(state), rewrite.query and rewrite.query(state)
  local old_query = (query or rewrite.redirect) and not rewrite.dropQuery and var.args or ""
  if state.policy.logRewrites then
    ngx.log(ngx.NOTICE, 'rewritten "', template.escape(uri, "%c"), '" to "', template.escape(path, "%c"), '"')
  end
  if rewrite.redirect then
    local location = unescape_redirect(query and path .. "?" .. query or path)
    location = old_query ~= "" and location .. (query and "&" or "?") .. old_query or location
    return rewrite.redirect, template.escape(location, "%c")
  elseif path == "" then
    ngx.log(ngx.ERR, "the rewritten URI has a zero length")
    return 500
  end
  ngx.req.set_uri(path, false, true)
  if query or rewrite.dropQuery then
    template.assign(state, "args", query and old_query ~= "" and query .. "&" .. old_query or query or "")
  end
  state.rewritten = true
  if state.moved or rewrite.flag ~= "break" then
    state.moved = rewrite.flag ~= "break"
  end
  return rewrite.flag and STOP
end

local run
run = traces.each(function(step, state)
  local status, location, body
  if step.rewrite then
    status, location = run_rewrite(state, step.rewrite)
  elseif step.set then
    template.assign(state, step.set.name, step.set.value(state))
  elseif step.answer then
    local answer = step.answer
    return answer.code, answer.location and answer.location(state), answer.body and answer.body(state)
  elseif step.stop then
    status, state.moved = STOP, false
  else
    local taken, err = holds(state, step.when)
    if err then
      return 500
    elseif taken then
      state.response, state.quiet = step.when.response, step.when.quiet
      status, location, body = run(step.when.steps, state)
    end
  end
  if status or template.overflowed(state) then
    return status or 500, location, body
  end
end)

function _M.request(state, steps)
  -- A raw snippet runs first, and its `break` ends this part of the script too.
  if state.policy.raw and steps == state.policy.script and var.genkan_unbroken == "" and not state.explanation then
    return nil
  end
  local status, location, body = run(steps, state)
  if state.quiet then
    var.loggable = "0"
  end
  if status and status ~= STOP then
    return status, location, body
  elseif state.moved then
    state.moved, state.response = nil, nil
    return request.REROUTE
  end
end

--- Runs steps that are not the route's own, and so must not change its response or its log.
---@param state State
---@param steps table[]
---@return (integer|string)? status
function _M.run_apart(state, steps)
  local response, quiet = state.response, state.quiet
  local status = _M.request(state, steps)
  state.response, state.quiet = response, quiet
  return status
end

return _M
