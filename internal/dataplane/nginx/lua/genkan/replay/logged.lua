-- A request that exists only as a line of an access log. It stands in for ngx.var, ngx.req and ngx.header,
-- so the router and the filters run unchanged, and it notes what they ask for that the line does not say.
local address = require("genkan.net.address")
local clear = require("table.clear")
local vars = require("genkan.ffi.vars")

local null = ngx.null

--- Where a request may have been sent.
---@class Place
---@field host string
---@field vague boolean? set if the name is made up, for a wildcard or the default host
---@field port string? NGINX's, for a Gateway with an address of its own
---@field scheme string? that port's

local _M = {
  --- Is told of each variable that was read and is not known.
  ---@type fun(name: string)
  on_unknown = nil,
  --- Is told when something reads the scheme that the line does not give.
  ---@type fun()
  on_guess = nil,
  --- Returns the names of the headers that routing may look for in the whole list.
  ---@type fun(): string[]
  wanted_headers = nil,
}

local positions, line, place, guess

--- Returns what the line says of a variable: nil if nothing, and "" if the request did not have it.
---@param name string
---@return string?
function _M.fact(name)
  local value = line[positions[name] or 0]
  return value ~= null and value or nil
end

local fact = _M.fact

-- What the filters set is stored here, and hides the rest.
local var = {}

local function guessed()
  _M.on_guess()
  return guess
end

local function host()
  if place.vague then
    _M.on_unknown("host")
  end
  return place.host
end

local function port()
  return place.port or var.scheme == "https" and "443" or "80"
end

local function nothing() end

local DERIVED = {
  host = host, http_host = host, best_http_host = host,
  server_port = port, pass_server_port = port, pass_port = port,
  scheme = function() return place.scheme or guessed() end,
  pass_access_scheme = function() return var.scheme == "https" and "https" or guessed() end,
  https = function() return var.scheme == "https" and "on" or "" end,
  is_args = function() return (var.args or "") ~= "" and "?" or "" end,
  query_string = function() return var.args end,
  document_uri = function() return var.uri end,
  binary_remote_addr = function() return address.parse(var.remote_addr or "") or "" end,
  server_addr = function() return "unix:/control.sock" end, -- see routing/ports.lua
  ssl_server_name = nothing, req_id = nothing, proxy_upstream_name = nothing, genkan_request_id = nothing,
  genkan_repeated_headers = function() return "" end,
}

-- Finds a value among pairs such as a=1&b=2, whose names are in any case.
local function among(text, separator, name)
  for key, value in text:gmatch("%s*([^=" .. separator .. "]*)=?([^" .. separator .. "]*)") do
    if key:lower() == name:lower() then
      return value
    end
  end
end

setmetatable(var, {
  __index = function(_, name)
    local value = fact(name)
    if value then
      return value ~= "" and value or nil
    elseif DERIVED[name] then
      return DERIVED[name]()
    elseif name:sub(1, 4) == "arg_" then
      return among(var.args or "", "&", name:sub(5))
    elseif name:sub(1, 7) == "cookie_" and fact("http_cookie") then
      return among(fact("http_cookie"), ";", name:sub(8))
    end
    _M.on_unknown(name)
  end,
})

local function variable_of(header)
  return "http_" .. header:lower():gsub("-", "_")
end

local req = setmetatable({
  get_method = function() return var.request_method end,
  get_uri_args = function() return ngx.decode_args(var.args or "", 0) end,
  set_uri = function(path) var.uri = path end,
  set_uri_args = function(text) var.args = text end,
  set_header = function(name, value) var[variable_of(name)] = value or false end,
}, { __index = ngx.req })

function req.get_headers()
  local headers = {}
  for _, name in ipairs(_M.wanted_headers()) do
    headers[name:lower()] = var[variable_of(name)]
  end
  return headers
end

local stand_ins = { var = var, req = req, header = {}, log = nothing }

local function swap()
  for name, other in pairs(stand_ins) do
    stand_ins[name], ngx[name] = ngx[name], other -- luacheck: ignore 122
  end
end

--- Calls a function with the stand-ins in place. It must not yield. Modules that it loads keep them.
---@generic T
---@param run fun(...): T
---@return T
function _M.within(run, ...)
  swap()
  local ok, result = xpcall(run, debug.traceback, ...)
  swap()
  return assert(ok, result) and result
end

--- Has the shortcuts to NGINX's variables lead here. It must run before the filters are loaded.
function _M.install()
  function vars.get(name)
    return var[name]
  end
  function vars.override(name, value)
    var[name] = value
  end
  vars.set_nocopy = vars.override -- routing sets whole texts only
  function vars.body_length()
    return tonumber(fact("body_at_least")) or 0
  end
end

--- Says which variable each item of a line is.
---@param names string[]
function _M.declare(names)
  positions = {}
  for i, name in ipairs(names) do
    positions[name] = i
  end
end

--- Makes a line the current request.
---@param values (string|userdata)[] in the order that was declared; null where the line does not say
---@param sent_to Place
---@param scheme string what to assume if the line does not say
function _M.begin(values, sent_to, scheme)
  line, place, guess = values, sent_to, scheme
  clear(var)
end

return _M
