-- Replaces and removes a response's headers, as headers-more does, and applies default_type.
local boot = require("genkan.boot")
local headers = require("genkan.request.headers")
local template = require("genkan.request.template")

---@type Filter
local _M = { name = "response", order = { response = 50 } }

function _M.prepare(config)
  template.headers(config.set)
  template.headers(config.add)
  return config
end

local function among(list, wanted)
  for _, item in ipairs(list or { wanted }) do
    if item == wanted then
      return true
    end
  end
end

local function clear_starting(start)
  for name in pairs(ngx.resp.get_headers(0)) do
    if name:sub(1, #start) == start and name ~= "content-length" and name ~= "transfer-encoding" then
      ngx.header[name] = nil
    end
  end
end

-- NGINX goes by the path's extension first, and has done so by now.
local function apply_default_type(default)
  if ngx.header["Content-Type"] == boot.defaultType and not ngx.re.find(ngx.var.uri, [[\.s?html?$]], "joi") then
    ngx.header["Content-Type"] = default
  end
end

function _M.response(state, config)
  config = state.response or config
  if state.answered and config.defaultType then
    apply_default_type(config.defaultType)
  end
  for _, edit in ipairs(config.set or {}) do
    local content_type = edit.types and (ngx.header["Content-Type"] or ""):match("^[^;%s]*") or ""
    if among(edit.codes, ngx.status) and among(edit.types, content_type) then
      if edit.key:sub(-1) == "*" then
        clear_starting(edit.key:sub(1, -2))
      else
        headers.set(edit.name, edit.key, edit.value(state))
      end
    end
  end
end

return _M
