-- Sends a request's head to an auth service, as Gateway API's ExternalAuth does, and goes on only if that answers 200.
local attempts = require("genkan.balancer.attempts")
local callee = require("genkan.net.callee")
local changes = require("genkan.request.changes")
local headers = require("genkan.request.headers")
local http = require("genkan.net.http")
local path = require("genkan.request.path")
local structs = require("genkan.ffi.structs")
local waits = require("genkan.quotas.waits")

local var = ngx.var

---@type Filter
local _M = { name = "forwardAuth", order = { access = 32 }, side_effects = true }

local CONNECT_MS, WAIT_MS, MAX_REFUSAL = 5000, 60000, 16 * 1024

-- These describe the service's own message, and not the request.
local OF_THE_ANSWER = { ["content-type"] = true, ["content-encoding"] = true, ["date"] = true, ["server"] = true }
local OF_A_REFUSAL = { "content-type", "content-encoding", "location", "retry-after", "set-cookie" }

_M.prepare = callee.prepare

function _M.needs_location()
  return true -- to notice that the client has left
end

local function head(state, config)
  local target = path.changed(state, { to = config.prefix or "", prefix = "" })
  local lines, sent = { ngx.req.get_method() .. " " .. target .. " HTTP/1.1", "Host: " .. var.best_http_host }, ngx.req.get_headers(0)
  for _, key in ipairs(config.send) do
    local variable = changes.VARIABLES[key] -- a client must not have a say in those
    local values = not headers.PER_HOP[key] and (variable and var[variable] or rawget(sent, key)) or {}
    for _, value in ipairs(type(values) == "table" and values or { values }) do
      lines[#lines + 1] = key .. ": " .. value
    end
  end
  return table.concat(lines, "\r\n") .. "\r\nContent-Length: 0\r\n\r\n"
end

local function ask(state, config)
  local endpoint, err = callee.locate(config)
  if not endpoint then
    return nil, err
  end
  return http.call({
    hosts = { endpoint.host }, port = endpoint.port, text = head(state, config), head_only = ngx.req.get_method() == "HEAD",
    connect_ms = attempts.milliseconds_left(state, CONNECT_MS), wait_ms = attempts.milliseconds_left(state, WAIT_MS),
    max_body = MAX_REFUSAL, abandoned = structs.client_has_left,
    pool = { name = "auth " .. (endpoint.port or ""), size = 32, requests = 1000, idle_ms = 30000 },
  })
end

-- A listed header that the service has not set is removed, or the client could set it.
local function pass_headers(state, config, reply)
  local function pass(key)
    if not headers.PER_HOP[key] then
      changes.set(state, key, key, reply:joined(key) or "")
    end
  end
  for _, key in ipairs(config.pass or {}) do
    pass(key)
  end
  for key in pairs(config.pass and {} or reply:keys()) do
    if not OF_THE_ANSWER[key] then
      pass(key)
    end
  end
end

local function refuse(state, reply)
  if reply.status < 300 then -- no client may take it for a success
    return 403
  end
  for _, challenge in ipairs(reply:values("www-authenticate") or {}) do
    headers.challenge(state, challenge)
  end
  for _, key in ipairs(OF_A_REFUSAL) do
    ngx.header[key] = (reply.body or not OF_THE_ANSWER[key]) and reply:values(key) or nil
  end
  return reply.status, nil, reply.body
end

function _M.request(state, config)
  local reply, err = waits.run(state, ask, state, config)
  if err == http.ABANDONED then
    return 499
  elseif err == waits.FULL then
    return 503
  elseif not reply then
    ngx.log(ngx.ERR, "the auth service ", config.backend, " of ", state.policy.source.id, " failed: ", err)
    return attempts.failure(state)
  elseif reply.status ~= 200 then
    return refuse(state, reply)
  end
  pass_headers(state, config, reply)
end

return _M
