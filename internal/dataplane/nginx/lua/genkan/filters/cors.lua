-- Answers preflights from allowed origins, and marks their responses.
local headers = require("genkan.request.headers")
local template = require("genkan.request.template")

local var = ngx.var

---@type Filter
local _M = { name = "cors", order = { rewrite = 50, response = 40 }, on_sign_in = true }

function _M.prepare(config, policy)
  local origins = {}
  for _, origin in ipairs(config.origins or {}) do
    origins[origin] = true
  end
  return {
    anyOrigin = config.anyOrigin, origins = origins, headers = template.headers(config.headers),
    snippet = policy.script or policy.response or policy.request,
  }
end

local function allowed_origin(config)
  if config.anyOrigin then
    return "*"
  end
  local origin = var.http_origin
  if not origin or origin:find("*", 1, true) then
    return nil
  end
  local lower = origin:lower()
  return (config.origins[lower] or config.origins[lower:gsub("://[%w-]+%.", "://*.", 1)]) and origin or nil
end

local function is_preflight(config)
  return ngx.req.get_method() == "OPTIONS" and allowed_origin(config) ~= nil
end

-- As in ingress-nginx, a preflight is answered before a snippet can do so.
_M.skips_snippet = is_preflight

function _M.request(state, config)
  if config.anyOrigin and config.snippet then -- ingress-nginx overwrites the variable, and snippets rely on that
    state.any_origin = true
  end
  if is_preflight(config) then
    return 204
  end
end

function _M.response(state, config)
  local origin = allowed_origin(config)
  if origin then
    ngx.header["Access-Control-Allow-Origin"] = origin
    headers.set_all(config.headers, state)
  end
  if not config.anyOrigin then
    headers.vary_by_origin()
  end
end

return _M
