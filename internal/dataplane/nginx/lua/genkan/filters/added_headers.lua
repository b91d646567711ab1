-- Does what expires and add_header do. In NGINX they come after every other change to the headers.
local headers = require("genkan.request.headers")
local response_headers = require("genkan.filters.response_headers")
local traces = require("genkan.traces")

---@type Filter
local _M = { name = "response", order = { response = 70 }, prepare = response_headers.prepare }

function _M.explain()
  return {} -- response_headers.lua stands for all three parts of this field
end

local FIXED = {
  epoch = { "Thu, 01 Jan 1970 00:00:01 GMT", "no-cache" },
  max = { "Thu, 31 Dec 2037 23:55:55 GMT", "max-age=315360000" },
}

local function expire(text)
  local seconds = tonumber(text)
  local values = FIXED[text]
    or seconds and { ngx.http_time(ngx.time() + seconds), seconds < 0 and "no-cache" or "max-age=" .. text }
  if values then
    ngx.header["Expires"], ngx.header["Cache-Control"] = values[1], values[2]
  end
end

local add_all = traces.each(function(header, state, succeeded)
  if succeeded or header.always then
    headers.add(header.name, header.key, header.value(state))
  end
end)

function _M.response(state, config)
  config = state.response or config
  local succeeded = headers.succeeded()
  if config.expires and succeeded then
    expire(config.expires)
  end
  add_all(config.add, state, succeeded)
end

return _M
