-- Expands the model's templates: the one place where $variables get their values.
-- The compiler has already checked which ones a text may read.
local excess = require("genkan.quotas.excess")
local has_any = require("genkan.ffi.libc").has_any
local timed_regex = require("genkan.routing.timed_regex")
local traces = require("genkan.traces")

local concat = table.concat
local format, gsub, byte, sub = string.format, string.gsub, string.byte, string.sub
local var = ngx.var

-- What the variables of all of a request's templates may come to.
local MAX_EXPANDED = 256 * 1024

---@class (partial) State
---@field own table<string, string>? the variables of compiled snippets

local _M = {}

--- Reports whether a template has come out empty for lack of room. Such a request must be refused.
---@param state State
---@return boolean
function _M.overflowed(state)
  return (state.expanded or 0) > MAX_EXPANDED
end

local function percent(character)
  return format("%%%02X", byte(character))
end

-- The bytes of each class, but for zero.
local members = setmetatable({}, {
  __index = function(self, class)
    local bytes = {}
    for code = 1, 255 do
      bytes[#bytes + 1] = string.char(code):match(class)
    end
    self[class] = concat(bytes)
    return self[class]
  end,
})

--- Percent-encodes the characters of a Lua pattern's class.
---@param text string
---@param class string
---@return string
function _M.escape(text, class)
  return has_any(text, members[class]) and gsub(text, class, percent) or text
end

--- Returns the captures of the last regex, which at first is the route's.
---@param state State
---@return table|false
function _M.captures(state)
  if state.captures == nil then
    local regex = state.route and state.route.regex
    state.captures = regex and regex.pattern and timed_regex.captures({}, state.uri, regex.pattern, regex.options) or false
  end
  return state.captures
end

local function of_route(field)
  return function(state)
    return state.route and state.route[field]
  end
end

-- The variables that NGINX does not have, or not as ingress-nginx had them.
local computed = {
  namespace = function(state) return state.policy and state.policy.source.namespace end,
  ingress_name = function(state) return state.policy and (state.policy.fromIngress or state.policy.source.name) end,
  service_name = of_route("service"),
  service_port = of_route("port"),
  location_path = of_route("path"),
  server_name = function(state) return state.host.hostname or state.host.name end,
  proxy_host = function() return var.proxy_upstream_name end,
  proxy_add_x_forwarded_for = function(state)
    local chain = state.received and state.received.http_x_forwarded_for or var.http_x_forwarded_for or ""
    return (chain ~= "" and chain .. ", " or "") .. var.remote_addr
  end,
  request_id = function() return var.genkan_request_id end,
  escaped_request_uri = function() return ngx.escape_uri(var.request_uri) end,
  fastcgi_script_name = function() return var.genkan_script_name end,
  genkan_trimmed_uri = function() return (gsub(var.request_uri, "/$", "")) end,
  genkan_port_suffix = function() return var.best_http_host:match(":%d+$") end,
}

local function getter(name)
  local number = tonumber(name)
  if number then
    return function(state)
      local captures = _M.captures(state)
      return captures and captures[number]
    end
  elseif sub(name, 1, 1) == "." then
    name = sub(name, 2)
    return function(state)
      local value = state.own and state.own[name]
      return value or _M.captures(state) and state.captures[name] or state.host.server and var[name]
    end
  elseif sub(name, 1, 9) == "upstream_" then
    return function(state)
      if state.auth_variable then -- within auth_request_set
        return state.auth_variable(name)
      end
      return var[name]
    end
  elseif sub(name, 1, 5) == "http_" then
    return function(state)
      return state.any_origin and name == "http_origin" and "*" or state.received and state.received[name] or var[name]
    end
  end
  return computed[name] or function()
    return var[name]
  end
end

local getters = setmetatable({}, {
  __mode = "v",
  __index = function(self, name)
    local get = getter(name)
    self[name] = get
    return get
  end,
})

local function one_line(value)
  return _M.escape(value, "[%z\1-\8\10-\31\127]")
end

local function as_is(value)
  return value
end

-- Returns true if the variable's value is more than the request has room for.
local fill_in = traces.each(function(variable, state, pieces)
  local value = variable.get(state) or ""
  state.expanded = (state.expanded or 0) + #value
  if state.expanded > MAX_EXPANDED then
    excess.note("variables", state.policy and state.policy.source.namespace)
    return true
  end
  pieces[variable.place] = variable.treat(value)
end)

local function compile(parts, treat, treat_capture)
  if not parts then
    return nil
  elseif #parts <= 1 then
    local text = parts[1] or ""
    return function()
      return text
    end
  end
  local variables, pieces = {}, {}
  for i, part in ipairs(parts) do
    pieces[i] = part
    if i % 2 == 0 then
      variables[i / 2] = { place = i, get = getters[part], treat = tonumber(part) and treat_capture or treat }
    end
  end
  local is_lone = #variables == 1 and parts[1] == "" and (parts[3] or "") == ""
  return function(state)
    return fill_in(variables, state, pieces) and "" or is_lone and pieces[2] or concat(pieces)
  end
end

---@alias Expand fun(state: State): string

--- Compiles a template whose result may hold any byte.
---@param parts string[]?
---@param treat_capture (fun(value: string): string)?
---@return Expand?
function _M.text(parts, treat_capture)
  return compile(parts, as_is, treat_capture)
end

--- Compiles a template that is bound for a header. No variable can add a line to it.
---@param parts string[]?
---@return Expand?
function _M.line(parts)
  return compile(parts, one_line)
end

--- Compiles a template that is bound for a request line.
---@param parts string[]?
---@return Expand?
function _M.url(parts)
  return compile(parts, function(value)
    return _M.escape(value, "[%z\1-\32\127-\255]")
  end)
end

--- Compiles a list of headers in place, and gives each its name in lower case as `key`,
--- and `again` if an earlier one has that name.
---@param headers table[]?
---@return table[]?
function _M.headers(headers)
  local seen = {}
  for _, header in ipairs(headers or {}) do
    header.key, header.value = header.name:lower(), _M.line(header.value or {})
    header.again, seen[header.key] = seen[header.key], true
  end
  return headers
end

local function set_variable(name, value)
  var[name] = value
end

--- Sets a snippet's variable.
---@param state State
---@param name string as in a template
---@param value string
function _M.assign(state, name, value)
  if sub(name, 1, 1) == "." then
    state.own = state.own or {}
    state.own[sub(name, 2)] = value
    if state.host.server then -- its snippet runs raw, and may read the variable
      pcall(set_variable, sub(name, 2), value)
    end
  elseif name == "args" then
    ngx.req.set_uri_args(_M.escape(value, "[%z\1-\32\127]"))
  else
    var[name] = value
  end
end

return _M
