-- Asks a service whether a request may pass, and acts on its answer.
local attempts = require("genkan.balancer.attempts")
local auth_call = require("genkan.filters.auth.call")
local boot = require("genkan.boot")
local headers = require("genkan.request.headers")
local http = require("genkan.net.http")
local Reply = require("genkan.net.reply")
local script = require("genkan.filters.script")
local template = require("genkan.request.template")
local traces = require("genkan.traces")
local waits = require("genkan.quotas.waits")

local _M = {}

--- Prepares the configuration in place.
---@param config table
---@param policy table
---@return table
function _M.prepare(config, policy)
  config.owner, config.kind = policy.source.id, policy.source.kind
  config.script = config.script and script.prepare(config.script)
  config.signIn = template.line(config.signIn)
  policy.sign_in = config.signIn
  for _, keep in ipairs(config.keep or {}) do
    keep.value = template.text(keep.value)
  end
  for i, name in ipairs(config.pass or {}) do
    config.pass[i] = { name = name, key = name:lower(), variable = "authheader" .. i - 1 }
  end
  return auth_call.prepare(config)
end

-- What $upstream_http_*, $upstream_cookie_* and $upstream_status are in auth_request_set.
local function variable_of(reply, name)
  local header, cookie = name:match("^upstream_http_(.+)"), name:match("^upstream_cookie_(.+)")
  for key in pairs(header and reply:keys() or {}) do
    if key:gsub("-", "_") == header then
      return reply:joined(key)
    end
  end
  for _, line in ipairs(cookie and reply:values("set-cookie") or {}) do
    local key, value = line:match("^([^=%s]+)%s*=%s*([^;]*)")
    if key and key:lower() == cookie then
      return value
    end
  end
  return name == "upstream_status" and tostring(reply.status) or nil
end

local set_header_variables = traces.each(function(header, reply)
  if boot.reads[header.variable] then
    ngx.var[header.variable] = reply:joined(header.key) or ""
  end
end)

-- Raw snippets find these variables set, as in ingress-nginx.
local function set_variables(config, reply)
  if boot.reads.auth_cookie then
    ngx.var.auth_cookie = reply:joined("set-cookie") or ""
  end
  set_header_variables(boot.reads.authheader and config.pass, reply)
end

local function keep_variables(state, config, reply)
  state.auth_variable = function(name)
    return variable_of(reply, name)
  end
  for _, keep in ipairs(config.keep) do
    template.assign(state, keep.name, keep.value(state))
  end
  state.auth_variable = nil
end

local function ask(state, config)
  local status = config.script and script.run_apart(state, config.script)
  if status then
    return Reply.new(status, "")
  end
  return auth_call.ask(state, config)
end

--- Returns true to allow, or a status.
---@param state State
---@param config table
---@return true|integer
function _M.check(state, config)
  if state.explanation then
    local refuses = state.signed_out and config.signIn
    table.insert(state.explanation, { filter = refuses and "signIn" or "externalAuth", outcome = "skipped", detail = config.url(state) })
    return refuses and 401 or true
  end
  local reply, err = ask(state, config)
  if err == http.ABANDONED then
    return 499
  elseif err == waits.FULL then
    return 503
  elseif not reply then
    ngx.log(ngx.ERR, "the auth service of ", config.kind, " ", config.owner, " failed: ", err)
    return attempts.failure(state)
  end
  state.auth_reply = reply
  set_variables(config, reply)
  if config.keep then
    keep_variables(state, config, reply)
  end
  local cookies = reply:values("set-cookie")
  if cookies or state.auth_cookies then
    state.auth_cookies, state.auth_cookies_always = cookies, config.alwaysSetCookie
  end
  if reply.status < 300 then
    return true
  end
  for _, challenge in ipairs(reply.status == 401 and reply:values("www-authenticate") or {}) do
    headers.challenge(state, challenge)
  end
  if reply.status == 401 or reply.status == 403 or config.refusalBytes then
    return reply.status
  end
  ngx.log(ngx.ERR, "the auth service of ", config.kind, " ", config.owner, " gave the unexpected status ", reply.status)
  return 500
end

local pass_all = traces.each(function(header, state)
  headers.to_backend(state, header.name, header.key, state.auth_reply and state.auth_reply:joined(header.key) or "")
end)

--- Gives the backend the service's headers. The client's own of those names go even if the service was never asked.
---@param state State
---@param config table
function _M.pass_headers(state, config)
  pass_all(config.pass, state)
end

--- Turns a refusal into the client's answer.
---@param state State
---@param config table
---@param status integer
---@return integer status, string? location, string? body
function _M.refuse(state, config, status)
  local reply = state.auth_reply
  if status == 401 and config.signIn then
    return 302, config.signIn(state)
  elseif not config.refusalBytes or not reply or reply.status ~= status then
    return status
  end
  for _, name in ipairs({ "location", "retry-after" }) do
    ngx.header[name] = reply:first(name)
  end
  if not reply.body or #reply.body > config.refusalBytes then
    return status
  end
  ngx.header["Content-Type"] = reply:joined("content-type")
  ngx.header["Content-Encoding"] = reply:joined("content-encoding")
  return status, nil, reply.body
end

return _M
