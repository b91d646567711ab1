-- Sets headers on the request that a backend gets, and on the response.
local add_request_header = require("ngx.req").add_header
local add_response_header = require("ngx.resp").add_header
local boot = require("genkan.boot")
local clear_table = require("table.clear")
local new_table = require("table.new")
local request = require("genkan.request")
local traces = require("genkan.traces")

local set_request_header = ngx.req.set_header
local var = ngx.var

---@class (partial) State
---@field sent_names table<string, string[]>? the names of the client's headers, by headers.fold

local _M = {}

-- nginx.conf sets these itself, and hides the request's own.
local FIXED = {}
for name in ([[
  connection expect keep-alive proxy te upgrade x-forwarded-for x-forwarded-host x-forwarded-port x-forwarded-proto
  x-forwarded-scheme x-original-forwarded-for x-original-forwarded-host x-original-uri x-real-ip x-request-id x-scheme
]]):gmatch("%S+") do
  FIXED[name] = true
end

local HTTP = { http = true, https = true, auto = true }

--- Returns a header's name as many backends see it, to whom X_User and X.User are X-User.
---@param name string
---@return string
function _M.fold(name)
  name = name:lower()
  return boot.oddHeaders and name:gsub("%W", "-") or name
end

-- Removes the client's headers that a backend could take for this one.
local function drop_lookalikes(state, key)
  if not boot.oddHeaders then -- NGINX has dropped them
    return
  end
  if not state.sent_names then
    state.sent_names = {}
    for name in pairs(ngx.req.get_headers(0)) do
      local names = state.sent_names[_M.fold(name)] or {}
      state.sent_names[_M.fold(name)], names[#names + 1] = names, name
    end
  end
  for _, name in ipairs(state.sent_names[_M.fold(key)] or {}) do
    if name ~= key then
      set_request_header(name, nil)
    end
  end
  state.sent_names[_M.fold(key)] = nil
end

-- Tenants choose the names, so the table is emptied once it holds this many.
local MAX_VARIABLES = 4096
local variables, known = {}, 0

--- Returns the name of a header's variable.
---@param key string the header's name
---@return string
local function variable_of(key)
  if not variables[key] then
    if known == MAX_VARIABLES then
      variables, known = {}, 0
    end
    variables[key], known = "http_" .. key:gsub("-", "_"), known + 1
  end
  return variables[key]
end
_M.variable_of = variable_of

-- A state serves one request after another, and so can these tables of it, which then make no garbage.
local spare_received, spare_replaced = setmetatable({}, { __mode = "k" }), setmetatable({}, { __mode = "k" })

local function emptied(spares, state)
  local spare = spares[state]
  if spare then
    clear_table(spare)
  else
    spare = new_table(0, 2)
    spares[state] = spare
  end
  return spare
end

-- Lua can change a header only in the client's request, but $http_* must go on saying what the client sent.
-- Reading the variable also makes NGINX keep that value for the access log.
local function remember(state, name, key)
  local variable, received = variable_of(key), state.received or emptied(spare_received, state)
  local replaced = state.replaced or emptied(spare_replaced, state)
  state.received, received[variable] = received, received[variable] or var[variable] or ""
  state.replaced, replaced[key] = replaced, name
  request.save(state)
end

--- Says what restore is to put back for a header that is about to be replaced, which also spares the search for it.
---@param state State
---@param variable string see variable_of
---@param value string empty for nothing
function _M.take_as_received(state, variable, value)
  local received = state.received or emptied(spare_received, state)
  state.received, received[variable] = received, value
end

--- Takes back the changes to variables that were meant for a route's backend.
---@param state State
function _M.undo(state)
  local list = state.undo
  state.undo = nil
  for i = list and #list or 0, 1, -1 do
    list[i]()
  end
end

--- Puts the client's own headers back. What was meant for a route's backend must reach no other.
---@param state State
function _M.restore(state)
  for key, name in pairs(state.replaced or {}) do
    local sent = state.received[variable_of(key)]
    set_request_header(name, sent ~= "" and sent or nil)
  end
  state.replaced, state.auth_reply = nil, nil
  _M.undo(state)
end

local function append(name, value)
  if value ~= "" then
    var.genkan_repeated_headers = var.genkan_repeated_headers .. "\r\n" .. name .. ": " .. value
  end
end

-- A raw `mirror` sends the request's own list of headers, so what is meant for the backend must stay out of that.
local function list_is_shared(state)
  return boot.rawMirror and (state.raw_server or state.policy.raw_location) and HTTP[state.policy.upstream.scheme or "http"]
end

--- Replaces a header until restore is called; an empty value removes it.
---@param state State
---@param name string
---@param key string the name in lower case
---@param value string
function _M.replace(state, name, key, value)
  remember(state, name, key)
  drop_lookalikes(state, key)
  set_request_header(name, value ~= "" and value or nil)
end

-- These belong to one connection, or nginx.conf sets them for every request that it sends.
local PER_HOP = {}
for key in ("connection content-length expect host keep-alive te transfer-encoding upgrade"):gmatch("%S+") do
  PER_HOP[key] = true
end
_M.PER_HOP = PER_HOP

--- Returns the client's own headers, each after a line break, for a request that is sent beside the backend's.
---@param state State
---@return string
function _M.as_received(state)
  local lines, replaced = {}, state.replaced or {}
  for name, values in pairs(ngx.req.get_headers(0, true)) do
    if not PER_HOP[name:lower()] and not replaced[name:lower()] then
      for _, value in ipairs(type(values) == "table" and values or { values }) do
        lines[#lines + 1] = "\r\n" .. name .. ": " .. value
      end
    end
  end
  for key, name in pairs(replaced) do
    local sent = state.received[variable_of(key)]
    lines[#lines + 1] = sent ~= "" and not PER_HOP[key] and "\r\n" .. name .. ": " .. sent or nil
  end
  return table.concat(lines)
end

--- Does what proxy_set_header would. Where nginx.conf sets the same header, the
--- backend gets both, as from ingress-nginx; only Host is replaced.
---@param state State
---@param name string
---@param key string the name in lower case
---@param value string with no line break; empty to remove the client's
---@param again boolean? add to an earlier value, rather than replace it
function _M.to_backend(state, name, key, value, again)
  if key == "host" then
    var.genkan_upstream_host = value ~= "" and value or var.best_http_host
  elseif state.parent then -- a subrequest shares its list of headers, so it can only add to them
    append(name, var[variable_of(key)] ~= value and value or "")
  elseif FIXED[key] and HTTP[state.policy.upstream.scheme or "http"] then
    drop_lookalikes(state, key)
    if key == "x-original-uri" then -- fixed only under proxy-add-original-uri-header
      set_request_header(name, nil)
    end
    append(name, value)
  elseif list_is_shared(state) then
    _M.replace(state, name, key, "")
    append(name, value)
  elseif not again then
    _M.replace(state, name, key, value)
  elseif value ~= "" then
    add_request_header(name, value)
  end
end

--- Reports whether the client has itself sent one of the headers that a guard vouches for. A subrequest cannot remove those.
---@param state State of the subrequest
---@param list { key: string }[]?
---@return boolean?
function _M.forged(state, list)
  for _, header in ipairs(list or {}) do
    if var[variable_of(header.key)] and not (state.parent.replaced or {})[header.key] then
      return true
    end
  end
end

--- Sets a list of prepared headers.
---@type fun(list: table[]?, state: State)
_M.all_to_backend = traces.each(function(header, state)
  _M.to_backend(state, header.name, header.key, header.value(state), header.again)
end)

--- Undoes what one route set, before the request goes to another.
---@param state State
function _M.forget(state)
  _M.undo(state)
  state.target, state.retries, state.due, state.cors_origin = nil, nil, nil, nil
  var.genkan_upstream_host, var.genkan_connection = var.best_http_host, var.connection_upgrade
  var.genkan_repeated_headers, var.genkan_target = "", "http://upstream_balancer"
  var.genkan_unbroken = ""
  state.next_location, state.endpoint, state.balancing, state.response = nil, nil, nil, nil
  state.auth_cookies, state.children, state.pending_access = nil, nil, nil
  _M.restore(state)
end

--- Returns the start of a challenge, in which the realm stays text.
---@param scheme string
---@param realm string
---@return string
function _M.with_realm(scheme, realm)
  return scheme .. ' realm="' .. realm:gsub('["\\]', "\\%0") .. '"'
end

--- Adds a WWW-Authenticate. Lua can set only one, so nginx.conf adds two more from variables.
---@param state State
---@param value string
function _M.challenge(state, value)
  local list = state.challenges or {}
  state.challenges, list[#list + 1] = list, value
  -- An older template lacks those. A list in one header means the same, though fewer clients read it.
  if not boot.reads.genkan_challenge_2 then
    ngx.header["WWW-Authenticate"] = table.concat(list, ", ")
  else
    ngx.header["WWW-Authenticate"] = list[1]
    var.genkan_challenge_2, var.genkan_challenge_3 = list[2] or "", table.concat(list, ", ", 3)
  end
end

--- Takes the challenges back, when another check has allowed the client.
---@param state State
function _M.drop_challenges(state)
  if state.challenges then
    state.challenges, ngx.header["WWW-Authenticate"] = nil, nil
    var.genkan_challenge_2, var.genkan_challenge_3 = "", ""
  end
end

--- Replaces a header of the response; an empty value removes it.
---@param name string
---@param key string the name in lower case
---@param value string
function _M.set(name, key, value)
  if key == "server" then -- nginx.conf has the last word on this one
    var.genkan_server = value
  else
    ngx.header[name] = value ~= "" and value or nil
  end
end

--- Is set for a list of prepared headers.
---@type fun(list: table[]?, state: State)
_M.set_all = traces.each(function(header, state)
  _M.set(header.name, header.key, header.value(state))
end)

--- Adds a header to the response, beside any of the same name.
---@param name string
---@param key string the name in lower case
---@param value string
function _M.add(name, key, value)
  if key == "content-type" then -- Lua would replace it
    var.genkan_added_type = value
  elseif key == "etag" or key == "last-modified" or key == "server" then
    _M.set(name, key, value)
  elseif value ~= "" then
    add_response_header(name, value)
  end
end

--- Tells caches that the response depends on the request's Origin.
function _M.vary_by_origin()
  local vary = ngx.header["Vary"]
  vary = type(vary) == "table" and table.concat(vary, ", ") or vary
  if not vary then
    ngx.header["Vary"] = "Origin"
  elseif vary ~= "*" and not ngx.re.find(vary, [[(?:^|,)\s*origin\s*(?:,|$)]], "joi") then
    ngx.header["Vary"] = vary .. ", Origin"
  end
end

local SUCCESS = {}
for _, status in ipairs({ 200, 201, 204, 206, 301, 302, 303, 304, 307, 308 }) do
  SUCCESS[status] = true
end

--- Reports whether the response is one that add_header adds to.
---@return boolean?
function _M.succeeded()
  return SUCCESS[ngx.status]
end

return _M
