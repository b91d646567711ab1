-- Replaces and removes a response's headers, as headers-more does, and applies default_type.
local boot = require("genkan.boot")
local headers = require("genkan.request.headers")
local template = require("genkan.request.template")
local traces = require("genkan.traces")

---@type Filter
local _M = { name = "response", order = { response = 50 } }

function _M.prepare(config)
  template.headers(config.set)
  template.headers(config.add)
  return config
end

local among = traces.each(function(item, wanted)
  return item == wanted
end)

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

local edit_all = traces.each(function(edit, state)
  if edit.codes and not among(edit.codes, ngx.status)
    or edit.types and not among(edit.types, (ngx.header["Content-Type"] or ""):match("^[^;%s]*")) then
    return
  elseif edit.key:sub(-1) == "*" then
    clear_starting(edit.key:sub(1, -2))
  else
    headers.set(edit.name, edit.key, edit.value(state))
  end
end)

function _M.response(state, config)
  config = state.response or config
  if state.answered and config.defaultType then
    apply_default_type(config.defaultType)
  end
  edit_all(config.set, state)
end

return _M
