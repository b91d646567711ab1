-- Carries a browser's request to package identity, and its answer back: on the way to the provider and from it, and to sign out.
local agent = require("genkan.net.agent")
local cookies = require("genkan.filters.auth.cookies")
local headers = require("genkan.request.headers")
local waits = require("genkan.quotas.waits")

local var = ngx.var

local _M = {}

--- Returns what the agent is told of the request's sender.
---@return table
function _M.browser()
  local sent = cookies.of_request()
  local scheme = var.pass_access_scheme:lower():match("^%a*") -- each proxy on the way may have added its own
  return { host = var.host, origin = scheme .. "://" .. var.best_http_host, cookies = sent.own, otherCookies = #sent.others }
end

--- Reports whether a browser is opening a page. A script or a form that is sent to the provider would only fail there.
---@return boolean
function _M.is_navigation()
  local method, mode = ngx.req.get_method(), var.http_sec_fetch_mode
  if method ~= "GET" and method ~= "HEAD" or var.http_upgrade then
    return false
  end
  return mode == "navigate" or not mode and (var.http_accept or ""):find("text/html", 1, true) ~= nil
end

--- Adds cookies to the response, whoever comes to write it.
---@param list string[]? values of Set-Cookie
function _M.set_cookies(list)
  for _, cookie in ipairs(list or {}) do
    headers.add("Set-Cookie", "set-cookie", cookie)
  end
end

local function escape(byte)
  return ("%%%02X"):format(byte:byte())
end

--- Has the agent answer the request. It logs nothing, as NGINX's error lines quote the request, and a callback's holds a code.
---@param state State
---@param namespace string whose share the wait takes
---@param question string the agent's path
---@param identities table[]? the settings of the sign-ins that the request is about
---@param target string the request's path and query
---@return integer status, string? location, string? body
function _M.answer(state, namespace, question, identities, target)
  local page = waits.run_for(state, namespace, agent.ask, question, {
    identities = identities, browser = _M.browser(), target = target:gsub("[^!-~]", escape), -- JSON has no bytes
  })
  if not page then
    return 503
  end
  _M.set_cookies(page.cookies)
  ngx.header["Cache-Control"], ngx.header["Referrer-Policy"] = "no-store", "no-referrer"
  if page.text then
    ngx.header["Content-Type"], ngx.header["X-Content-Type-Options"] = "text/plain; charset=utf-8", "nosniff"
  end
  return page.status, page.location, page.text
end

--- Sends a browser to the provider.
---@param state State
---@param config table
---@return integer status, string? location, string? body
function _M.begin(state, config)
  if state.explanation then
    return 302, config.signIn.issuer
  end
  headers.drop_challenges(state)
  return _M.answer(state, config.namespace, "/sign-in", { config }, var.request_uri)
end

return _M
