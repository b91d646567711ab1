-- The headers that any response may get: HSTS, the administrator's, and the cookies of sessions and auth services.
local headers = require("genkan.request.headers")
local request = require("genkan.request")
local traces = require("genkan.traces")

---@type Filter
local _M = { name = "commonHeaders", order = { response = 30 }, always = true, on_sign_in = true }

local add_cookies = traces.each(function(cookie)
  headers.add("Set-Cookie", "set-cookie", cookie)
end)

function _M.response(state)
  local settings = state.settings
  if settings.hsts and request.is_tls() then
    ngx.header["Strict-Transport-Security"] = settings.hsts
  end
  headers.set_all(settings.responseHeaders, state)
  if state.cookie and state.session_header then
    ngx.header[state.session_header] = state.cookie
  elseif state.cookie then
    headers.add("Set-Cookie", "set-cookie", state.cookie)
  end
  if state.auth_cookies and (state.auth_cookies_always or headers.succeeded()) then
    add_cookies(state.auth_cookies)
  end
end

function _M.explain(state)
  local names = { state.settings.hsts and request.is_tls() and "hsts" or nil }
  names[#names + 1] = state.settings.responseHeaders and _M.name
  return names
end

return _M
