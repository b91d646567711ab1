-- The guard for bearer tokens and sessions. Package identity judges them; to Lua they are only text.
local agent = require("genkan.net.agent")
local cookies = require("genkan.filters.auth.cookies")
local headers = require("genkan.request.headers")
local sign_in = require("genkan.filters.auth.sign_in")
local traces = require("genkan.traces")
local vars = require("genkan.ffi.vars")
local verdicts = require("genkan.filters.auth.verdicts")
local waits = require("genkan.quotas.waits")

local take_as_received, to_backend = headers.take_as_received, headers.to_backend
local remembered, request_cookies = verdicts.get, cookies.of_request
local var = ngx.var

local _M = {}

--- The verdict on a client that has no token, and could sign in.
---@type Verdict
_M.SIGNED_OUT = { status = 401 }

local NO_TOKEN, UNAVAILABLE, TAKEN_TO_PASS = { status = 401 }, { status = 503 }, { status = 200 }

local function plain(secret)
  return secret and secret.confidential
end

--- Prepares the settings in place. They go to the agent with each question.
---@param config table
---@return table
function _M.prepare(config)
  if config.tokens then
    config.tokens.keys = plain(config.tokens.keys)
  end
  if config.signIn then
    config.signIn.clientSecret, config.signIn.sessionKey = plain(config.signIn.clientSecret), plain(config.signIn.sessionKey)
  end
  return config
end

--- Prepares the names of the claim headers in place.
---@param names string[]?
---@return table[]?
function _M.prepare_headers(names)
  for i, name in ipairs(names or {}) do
    names[i] = { name = name, key = name:lower(), variable = headers.variable_of(name:lower()), at = i }
  end
  return names
end

local function ask(state, config, path, question)
  if state.explanation then
    table.insert(state.explanation, { filter = "token", outcome = "skipped" })
    return TAKEN_TO_PASS
  end
  question.identity = config
  local verdict, err = waits.run_for(state, config.namespace, agent.ask, path, question)
  if not verdict and err ~= waits.FULL then
    ngx.log(ngx.ERR, "cannot check a token or a session: ", err)
  end
  return verdict or UNAVAILABLE
end

-- The whole header is the key, so that a token which is remembered costs no parsing.
local function judge_token(state, config)
  local header = var.http_authorization
  local verdict = header and not state.explanation and remembered(config, header)
  if verdict and not verdict.host then
    return verdict
  end
  local token = header and header:match("^[Bb][Ee][Aa][Rr][Ee][Rr] +(.*)")
  if token then
    verdict = ask(state, config, "/token", { token = token })
    verdicts.put(config, header, verdict)
    return verdict
  end
end

local function judge_session(state, config, sent_cookies)
  local sent, host = sent_cookies.own, vars.get("host")
  local verdict = not state.explanation and remembered(config, sent)
  if verdict and verdict.host == host then
    return verdict
  elseif not sent:find("~", 1, true) then -- the first piece of a session has one
    return _M.SIGNED_OUT
  end
  verdict = ask(state, config, "/session", { browser = sign_in.browser() })
  if verdict.cookies then
    sign_in.set_cookies(verdict.cookies)
    ngx.header["Cache-Control"] = "private" -- or a shared cache would hand the session out
  elseif verdict["until"] then
    verdict.host = host
    verdicts.put(config, sent, verdict)
  end
  return verdict.status == 401 and _M.SIGNED_OUT or verdict
end

local ERRORS = { [401] = "invalid_token", [403] = "insufficient_scope" }

-- As RFC 6750 has it. Where only a session will do, the scheme must not ask for a token.
local function challenge(state, config, verdict)
  local text = headers.with_realm(config.tokens and "Bearer" or "OpenID", var.host)
  if verdict.reason then
    text = ('%s, error="%s", error_description="%s"'):format(text, ERRORS[verdict.status], verdict.reason)
  end
  headers.challenge(state, text)
end

--- Judges the request's token, or if it has none its session.
---@param state State
---@param config table
---@return true|integer result, Verdict verdict, Cookies? cookies
function _M.check(state, config)
  local sent = config.signIn and request_cookies()
  local verdict = config.tokens and judge_token(state, config) or sent and judge_session(state, config, sent) or NO_TOKEN
  if verdict.status == 200 then
    return true, verdict, sent
  elseif ERRORS[verdict.status] then
    challenge(state, config, verdict)
  end
  return verdict.status, verdict
end

local pass_claims = traces.each(function(header, state, values)
  take_as_received(state, header.variable, "") -- so that no mirror, error page or internal redirect gets the client's own back
  to_backend(state, header.name, header.key, values and values[header.at] or "")
end)

--- Gives the backend the claims, and keeps the session from it. The client's own headers go even if another guard has admitted it.
---@param state State
---@param access table the configuration of the filter access
---@param verdict Verdict?
---@param sent Cookies? if check has read them
function _M.pass_on(state, access, verdict, sent)
  pass_claims(access.claimHeaders, state, verdict and verdict.headers)
  sent = sent or access.identity and access.identity.signIn and request_cookies()
  if sent and sent.own ~= "" then
    take_as_received(state, "http_cookie", state.received and state.received.http_cookie or sent.header)
    to_backend(state, "Cookie", "cookie", sent.others)
  end
end

return _M
