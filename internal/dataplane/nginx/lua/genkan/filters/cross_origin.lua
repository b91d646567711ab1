-- CORS as Gateway API has it: answers every preflight, and has the only say on a response's CORS headers.
local headers = require("genkan.request.headers")

local var = ngx.var

---@class (partial) State
---@field preflight boolean?

---@type Filter
local _M = { name = "crossOrigin", order = { rewrite = 52, response = 42 }, on_sign_in = true }

local USUAL_PORTS = { http = "80", https = "443" }

function _M.prepare(config)
  config.allowed = {}
  for _, origin in ipairs(config.origins or {}) do
    config.allowed[origin] = true
  end
  return config
end

local function is_allowed(allowed, origin)
  if allowed["*"] then
    return true
  end
  local scheme, host, port = origin:lower():match("^(https?)://([%w._-]+):?(%d*)$")
  if not scheme or #host > 253 then
    return false
  end
  scheme, port = scheme .. "://", ":" .. (port ~= "" and port or USUAL_PORTS[scheme])
  local found = allowed[scheme .. host .. port] or allowed[scheme .. "*" .. port]
  for dot in host:gmatch("[^.]()%.") do
    found = found or allowed[scheme .. "*" .. host:sub(dot) .. port]
  end
  return found
end

local function is_preflight()
  return ngx.req.get_method() == "OPTIONS" and var.http_origin ~= nil and var.http_access_control_request_method ~= nil
end

_M.skips_snippet = is_preflight

local function note_origin(state, config)
  local origin = var.http_origin
  state.cors_origin = origin and is_allowed(config.allowed, origin) and origin or false
end

function _M.request(state, config)
  note_origin(state, config) -- now, as a later filter may change the header
  if is_preflight() then
    state.preflight = true
    return 204
  end
end

-- Beside credentials a browser takes a star literally, so it is spelled out.
local function exposed(config)
  if config.expose ~= "*" or not config.credentials then
    return config.expose
  end
  local names = {}
  for name in pairs(ngx.resp.get_headers(0)) do
    names[#names + 1] = name
  end
  table.sort(names)
  return names[1] and table.concat(names, ", ")
end

local function asked_for(listed, header)
  if listed ~= "*" then
    return listed
  end
  local values = ngx.req.get_headers(0)[header]
  return type(values) == "table" and table.concat(values, ", ") or values
end

function _M.response(state, config)
  if state.cors_origin == nil then -- an earlier filter has answered
    note_origin(state, config)
  end
  local header, origin = ngx.header, state.cors_origin or nil
  header["Access-Control-Expose-Headers"] = origin and exposed(config)
  header["Access-Control-Allow-Origin"] = origin
  header["Access-Control-Allow-Credentials"] = origin and config.credentials and "true" or nil
  if origin and state.preflight then
    header["Access-Control-Allow-Methods"] = asked_for(config.methods, "access-control-request-method")
    header["Access-Control-Allow-Headers"] = asked_for(config.headers, "access-control-request-headers")
    header["Access-Control-Max-Age"] = config.maxAge
  end
  headers.vary_by_origin()
end

return _M
