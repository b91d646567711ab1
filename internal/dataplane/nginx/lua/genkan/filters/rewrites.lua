-- Corrects what a backend says about its own address, as proxy_redirect and proxy_cookie_* do.
local answer = require("genkan.request.answer")
local template = require("genkan.request.template")
local timed_regex = require("genkan.routing.timed_regex")

---@type Filter
local _M = { name = "rewrites", order = { response = 20 } }

function _M.prepare(config)
  for _, rule in pairs(config) do
    rule.from, rule.to = template.line(rule.from), template.line(rule.to)
  end
  return config
end

-- A regex replaces the whole text; plain text replaces its start.
local function replace(state, rule, text)
  if rule.regex then
    state.captures = timed_regex.captures(state, text, rule.regex, "jo") or false
    return state.captures and rule.to(state)
  end
  local from = rule.from(state)
  return text:sub(1, #from) == from and rule.to(state) .. text:sub(#from + 1)
end

local function replace_domain(state, rule, domain)
  if rule.regex then
    return replace(state, rule, domain)
  end
  local dot, name = domain:match("^(%.?)(.*)$")
  return name:lower() == rule.from(state):lower() and dot .. rule.to(state)
end

local function rewrite_cookie(state, config, cookie)
  return (cookie:gsub("(;%s*(%a+)=)([^;]*)", function(start, attribute, value)
    attribute = attribute:lower()
    local new = attribute == "domain" and config.cookieDomain and replace_domain(state, config.cookieDomain, value)
      or attribute == "path" and config.cookiePath and replace(state, config.cookiePath, value)
    return new and start .. new
  end))
end

local function rewrite_redirects(state, rule)
  local location, refresh = ngx.header["Location"], ngx.header["Refresh"]
  local new = type(location) == "string" and replace(state, rule, location)
  if new then
    ngx.header["Location"] = answer.absolute(state, new)
  end
  local start, target = (type(refresh) == "string" and refresh or ""):match("^(.-[Uu][Rr][Ll]=)(.*)$")
  new = target and replace(state, rule, target)
  if new then
    ngx.header["Refresh"] = start .. new
  end
end

function _M.response(state, config)
  if not state.endpoint then
    return
  end
  if config.location then
    rewrite_redirects(state, config.location)
  end
  local cookies = (config.cookieDomain or config.cookiePath) and ngx.header["Set-Cookie"]
  if cookies then
    cookies = type(cookies) == "table" and cookies or { cookies }
    for i, cookie in ipairs(cookies) do
      cookies[i] = rewrite_cookie(state, config, cookie)
    end
    ngx.header["Set-Cookie"] = cookies
  end
end

return _M
