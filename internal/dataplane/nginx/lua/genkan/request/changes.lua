-- Changes any header of the request that a backend gets, also those that nginx.conf sets from variables.
local headers = require("genkan.request.headers")
local request = require("genkan.request")
local vars = require("genkan.ffi.vars")

local var = ngx.var

local _M = {}

--- The variables behind those headers.
_M.VARIABLES = {
  ["connection"] = "genkan_connection", ["x-request-id"] = "req_id", ["x-real-ip"] = "remote_addr",
  ["x-forwarded-for"] = "genkan_forwarded_for", ["x-forwarded-host"] = "best_http_host", ["x-forwarded-port"] = "pass_port",
  ["x-forwarded-proto"] = "pass_access_scheme", ["x-forwarded-scheme"] = "pass_access_scheme", ["x-scheme"] = "pass_access_scheme",
}

--- Changes something for the backend alone: `undo` runs before the log, an error page or another route can see it.
---@param state State
---@param undo fun()
function _M.until_answered(state, undo)
  if not state.undo then
    state.undo = {}
    request.save(state)
    request.defer(state, headers.undo)
  end
  table.insert(state.undo, undo)
end

local function set_variable(state, name, value)
  local _, _, old = var.genkan_upstream_host, var.genkan_forwarded_for, var[name] -- once read, the first two no longer follow the others
  vars.override(name, value)
  _M.until_answered(state, function()
    vars.override(name, old)
  end)
end

local function joined(old, key, value)
  local separator = key == "cookie" and "; " or ","
  old = type(old) == "table" and table.concat(old, separator) or old
  return old and old ~= "" and old .. separator .. value or value
end

--- Sets a header, or removes it if the value is empty.
---@param state State
---@param name string
---@param key string the name in lower case
---@param value string with no line break
---@param add boolean? keep the values that it has
function _M.set(state, name, key, value, add)
  local variable = state.policy.upstream.scheme ~= "fastcgi" and _M.VARIABLES[key]
  if variable then
    return set_variable(state, variable, add and joined(var[variable], key, value) or value)
  end
  headers.to_backend(state, name, key, add and joined(rawget(ngx.req.get_headers(0), key), key, value) or value)
end

return _M
