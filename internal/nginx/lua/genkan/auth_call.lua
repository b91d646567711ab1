-- The call to an auth service, and the cache of its answers.
local address = require("genkan.address")
local boot = require("genkan.boot")
local cjson = require("cjson.safe")
local http = require("genkan.http")
local template = require("genkan.template")
local url = require("genkan.url")

local cache = ngx.shared.genkan_auth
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
  for key in DROPPED:gmatch("%S+") do
    config.replaced[key] = true
  end
  for _, header in ipairs(config.headers) do
    config.replaced[header.key] = true
  end
  if config.cache then
    config.cache.key = template.text(config.cache.key)
  end
  return config
end

-- Returns the header lines but for Host, and the value of Host.
local function header_lines(state, config, host)
  local lines = {}
  for name, values in pairs(ngx.req.get_headers(0, true)) do
    local key = name:lower()
    if not config.replaced[key] and key:sub(1, 9) ~= "x-genkan-" then
      for _, value in ipairs(type(values) == "table" and values or { values }) do
        lines[#lines + 1] = name .. ": " .. value .. "\r\n"
      end
    end
  end
  for _, header in ipairs(config.headers) do
    local value = header.value(state)
    if header.key == "host" then
      host = value ~= "" and value or host
    elseif value ~= "" and header.key ~= "connection" then
      lines[#lines + 1] = header.name .. ": " .. value .. "\r\n"
    end
  end
  return table.concat(lines), host
end

local function through_relay(call, config, place, lines, host)
  call.hosts = { "unix:" .. boot.relay }
  call.head_only = call.head_only or ngx.req.get_method() == "HEAD"
  call.text = {
    ngx.req.get_method(), " ", var.request_uri, " HTTP/1.1\r\nHost: ", var.http_host or var.host, "\r\n", lines,
    "X-Genkan-Profile: ", config.relay, "\r\nX-Genkan-Scheme: ", var.scheme, "\r\nX-Genkan-Method: ", config.method,
    "\r\nX-Genkan-URL: ", url.direct(place), "\r\nX-Genkan-Host: ", host, "\r\nX-Genkan-Name: ", place.name,
    "\r\nConnection: close\r\n\r\n",
  }
end

local function directly(call, config, place, lines, host)
  local keep = config.keepAlive
  call.hosts, call.port = place.addresses, place.port
  call.sni = place.tls and (address.parse(place.name:match("^%[?(.-)%]?$")) and "" or place.name) or nil
  call.pool = keep and {
    name = ("auth %s %s %s %d"):format(config.owner, tostring(place.tls), place.name, place.port),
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
  local place, err = url.locate(config.url(state), config.trusted)
  if not place then
    return nil, err
  end
  local call = {
    head_only = config.method == "HEAD", connect_ms = CONNECT_MS, wait_ms = WAIT_MS,
    max_body = config.refusalBytes or DRAIN_BYTES, wants_body = config.refusalBytes and is_refusal,
  }
  local address_call = config.relay and through_relay or directly
  address_call(call, config, place, header_lines(state, config, place.name))
  return http.call(call)
end

-- As in NGINX's cache, the service has the last word, and an answer with a cookie is for one client only.
local function seconds_to_keep(reply, seconds)
  local control = table.concat(reply.headers["cache-control"] or {}, ","):lower()
  if reply.headers["set-cookie"] or control:find("no%-cache") or control:find("no%-store") or control:find("private") then
    return 0
  end
  return tonumber(control:match("s%-maxage=(%d+)") or control:match("max%-age=(%d+)"))
    or seconds[tostring(reply.status)] or seconds.any or 0
end

--- Returns the service's answer about the current request. It yields.
---@param state State
---@param config table
---@return Reply?, string? err
function _M.ask(state, config)
  local caching = config.cache
  if not caching then
    return call_service(state, config)
  end
  local key = caching.id .. ngx.sha1_bin(state.host.name .. "\0" .. state.route.path .. "\0" .. caching.key(state))
  local kept = cache:get(key)
  if kept then
    return cjson.decode(kept)
  end
  local reply, err = call_service(state, config)
  local seconds = reply and seconds_to_keep(reply, caching.seconds) or 0
  if seconds > 0 then
    reply.body = config.refusalBytes and is_refusal(reply) and reply.body or nil
    cache:set(key, cjson.encode(reply), seconds)
  end
  return reply, err
end

return _M
