-- Does what expires and add_header do. In NGINX they come after every other change to the headers.
local headers = require("genkan.request.headers")
local response_headers = require("genkan.filters.response_headers")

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

function _M.response(state, config)
  config = state.response or config
  local succeeded = headers.succeeded()
  if config.expires and succeeded then
    expire(config.expires)
  end
  for _, header in ipairs(config.add or {}) do
    if succeeded or header.always then
      headers.add(header.name, header.key, header.value(state))
    end
  end
end

return _M
