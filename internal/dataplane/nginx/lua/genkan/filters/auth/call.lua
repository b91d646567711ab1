-- The call to an auth service.
local address = require("genkan.net.address")
local attempts = require("genkan.balancer.attempts")
local auth_cache = require("genkan.filters.auth.cache")
local boot = require("genkan.boot")
local buffer = require("string.buffer")
local headers = require("genkan.request.headers")
local http = require("genkan.net.http")
local structs = require("genkan.ffi.structs")
local template = require("genkan.request.template")
local traces = require("genkan.traces")
local url = require("genkan.net.url")
local waits = require("genkan.quotas.waits")

local var = ngx.var

local CONNECT_MS, WAIT_MS = 5000, 60000
-- A body that nobody wants is read only to keep its connection.
local DRAIN_BYTES = 64 * 1024

local COMMON = template.headers({
  { name = "X-Request-ID", value = { "", "req_id", "" } },
  { name = "X-Original-URL", value = { "", "scheme", "://", "http_host", "", "request_uri", "" } },
  { name = "X-Original-Method", value = { "", "request_method", "" } },
  { name = "X-Sent-From", value = { "nginx-ingress-controller" } },
  { name = "X-Real-IP", value = { "", "remote_addr", "" } },
  { name = "X-Forwarded-For", value = { "", "genkan_forwarded_for", "" } },
})

local DROPPED = "host connection content-length transfer-encoding te keep-alive expect upgrade proxy x-forwarded-proto"
-- An answer that is kept must be a whole one, as with NGINX's proxy_cache.
local DROPPED_FOR_CACHE = " if-modified-since if-unmodified-since if-none-match if-match range if-range"

local _M = {}

--- Prepares the call's part of the configuration in place.
---@param config table
---@return table
function _M.prepare(config)
  config.url = template.url(config.url)
  config.headers = template.headers(config.headers or {})
  for i, header in ipairs(COMMON) do
    table.insert(config.headers, i, header)
  end
  config.replaced = {}
  for key in (DROPPED .. (config.cache and DROPPED_FOR_CACHE or "")):gmatch("%S+") do
    config.replaced[key] = true
  end
  for _, header in ipairs(config.headers) do
    config.replaced[headers.fold(header.key)] = true
  end
  if config.tls then
    config.tls.name = template.line(config.tls.name)
  end
  if config.cache then
    config.cache.key = template.text(config.cache.key)
  end
  return config
end

-- Only Genkan may tell the relay where to call, and as whom.
local function is_for_relay(folded)
  return folded:find("x-genkan-", 1, true) == 1
end

-- Nothing yields while this is being filled.
local head = buffer.new()

local put_values = traces.each(function(value, name)
  head:put(name, ": ", value, "\r\n")
end)

local put_own_headers = traces.each(function(header, state, call)
  local value = header.value(state)
  if header.key == "host" then
    call.host = value ~= "" and value or call.host
  elseif value ~= "" and header.key ~= "connection" and not (call.relayed and is_for_relay(headers.fold(header.key))) then
    head:put(header.name, ": ", value, "\r\n")
  end
end)

-- Returns the header lines but for Host, and the value of Host.
local function header_lines(state, config, host)
  head:reset()
  traces.split()
  for name, values in pairs(ngx.req.get_headers(0, true)) do
    local key = headers.fold(name)
    if not config.replaced[key] and not is_for_relay(key) then
      put_values(type(values) == "table" and values or { values }, name)
    end
  end
  local call = { host = host, relayed = config.relay or false }
  put_own_headers(config.headers, state, call)
  return head:tostring(), call.host
end

local function route_of(state)
  local policy, route = state.policy, state.route
  return ngx.encode_args({
    namespace = policy.source.namespace, ingress_name = policy.fromIngress or policy.source.name,
    service_name = route.service, service_port = route.port, location_path = route.path,
  })
end

local function through_relay(state, call, config, place, lines, host)
  local tls = config.tls or {}
  call.hosts, call.port = { "unix:" .. boot.relay }, nil
  call.head_only = call.head_only or ngx.req.get_method() == "HEAD"
  call.text = {
    ngx.req.get_method(), " ", var.request_uri, " HTTP/1.1\r\nHost: ", var.http_host or var.host, "\r\n", lines,
    "X-Genkan-Profile: ", config.relay, "\r\nX-Genkan-Scheme: ", var.scheme, "\r\nX-Genkan-Method: ", config.method,
    "\r\nX-Genkan-URL: ", url.direct(place), "\r\nX-Genkan-Host: ", host, "\r\nX-Genkan-Name: ",
    tls.name and tls.name(state) or place.name, tls.keyPair and "\r\nX-Genkan-Key-Pair: " .. tls.keyPair or "",
    "\r\nX-Genkan-Route: ", boot.reads.route and route_of(state) or "", "\r\nConnection: close\r\n\r\n",
  }
end

local function directly(_, call, config, place, lines, host)
  local keep = config.keepAlive
  if place.tls then
    call.sni = address.parse(place.name:match("^%[?(.-)%]?$")) and "" or place.name
  end
  call.pool = keep and {
    name = ("auth %s %s %s %d"):format(config.owner, place.tls and "true" or "false", place.name, place.port),
    size = keep.connections, requests = keep.requests, idle_ms = keep.idle,
  }
  call.text = {
    config.method, " ", place.path, " HTTP/1.1\r\nHost: ", host, "\r\n", lines,
    (config.method == "GET" or config.method == "HEAD") and "" or "Content-Length: 0\r\n",
    keep and "\r\n" or "Connection: close\r\n\r\n",
  }
end

local function is_refusal(reply)
  return reply.status >= 300
end

local function call_service(state, config)
  local place, err = url.locate(config.url(state), config)
  if not place then
    return nil, err
  end
  local call = {
    head_only = config.method == "HEAD", abandoned = structs.client_has_left,
    connect_ms = attempts.milliseconds_left(state, CONNECT_MS), wait_ms = attempts.milliseconds_left(state, WAIT_MS),
    max_body = config.refusalBytes or DRAIN_BYTES, wants_body = config.refusalBytes and is_refusal,
    hosts = place.addresses, port = place.port, text = "",
  }
  local address_call = config.relay and through_relay or directly
  address_call(state, call, config, place, header_lines(state, config, place.name))
  return http.call(call)
end

-- An answer may vary by a header that Genkan sets, and so goes by what the service gets.
local function header_as_sent(question, name)
  local values = rawget((ngx.req.get_headers(0)), name) or ""
  values = type(values) == "table" and table.concat(values, "\n") or values
  for _, header in ipairs(question.config.headers) do
    values = header.key == name and values .. "\n" .. header.value(question.state) or values
  end
  return values
end

local function question_of(state, config)
  return {
    namespace = state.policy.source.namespace, state = state, config = config, header = header_as_sent,
    key = config.cache.id .. "\0" .. state.host.name .. "\0" .. state.route.path .. "\0" .. config.cache.key(state),
  }
end

--- Returns the service's answer about the current request. It yields.
---@param state State
---@param config table
---@return Reply?, string? err
function _M.ask(state, config)
  local question = config.cache and question_of(state, config)
  local kept = question and auth_cache.get(question)
  if kept then
    return kept
  end
  local reply, err = waits.run(state, call_service, state, config)
  if reply and question and not template.overflowed(state) then -- or the key would be cut short
    reply.body = config.refusalBytes and is_refusal(reply) and reply.body or nil
    auth_cache.put(question, reply, config.cache.seconds)
  end
  return reply, err
end

return _M
