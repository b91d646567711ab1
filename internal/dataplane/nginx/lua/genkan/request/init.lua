-- The state of a request, which must outlast ngx.exec and error pages although ngx.ctx does not.
local boot = require("genkan.boot")
local ctx = require("genkan.ffi.ctx")
local random = require("genkan.ffi.random")
local subrequest = require("genkan.request.subrequest")
local vars = require("genkan.ffi.vars")

local ctx_number, find_ctx, push_ctx = ctx.number, ctx.find, ctx.push
local take_random, set_nocopy, var_bytes = random.take, vars.set_nocopy, vars.bytes

--- Nothing may hold on to a state once its request has ended, as its table is used again.
--- These are the fields that several files use. A field that only one file uses is declared there.
---@class (partial) State: RegexAccount
---
--- What routing has found:
---@field settings table
---@field host table
---@field host_unknown boolean? set when a regex alias failed, and so may have been meant
---@field misdirected integer? the status for a request whose connection was made for another listener
---@field uri string the path that was routed
---@field route table?
---@field policy table? the route's, or before that the host's
---@field captures table|false|nil those of the last regex
---@field rewritten boolean? set once a rewrite has changed the path
---@field reroutes integer? how often a rewrite has had it routed again
---@field explanation table[]? the steps so far, when the request is only being explained
---@field roll number? from 0 up to 1: what such a request takes in place of a random choice among weights
---@field sni string? in an explanation, the name that the handshake would have had
---@field signed_out boolean? in an explanation, has an auth service with a sign-in page refuse the client
---
--- The backend:
---@field backend table?
---@field label string? the text of $proxy_upstream_name, which must stay alive
---@field canary table? the one that has taken the request
---@field balancing table?
---@field endpoint table? that of the last attempt
---@field to_error_page boolean? set once the backend is that of an error page, to which the route's TLS does not apply
---@field received table<string, string>? the $http_* values of headers that were since replaced
---@field replaced table<string, string>? the names of those headers, by their lower-case forms
---@field target string? the path and query that the backend gets, if a filter has replaced them
---@field undo fun()[]? each takes back a change that was meant for the backend alone
---@field copy Copy? what is to be mirrored once the backend is called
---@field session_header string? the header that carries the session, if no cookie does
---@field any_origin boolean? set when CORS has made a star of $http_origin
---@field cors_origin string|false|nil the request's Origin, if it is allowed
---
--- Retries and timeouts:
---@field retries integer? the attempts so far, but for the first
---@field must_wait boolean? set on the way to a backoff
---@field has_waited boolean? set on the way back
---@field unrepeatable boolean? set when the backend can get the body only once
---@field due number? when the attempt under way must have ended
---@field timed_out boolean? set when the last attempt, or the request, ran out of time
---
--- The way through NGINX's locations and phases:
---@field redirected boolean? set once NGINX has sent the request back to the entry location
---@field id_text string? holds the bytes of $genkan_request_id, which must stay alive
---@field saved boolean? set once later locations can find the state
---@field next_location string? the location that the request is on its way to
---@field filters_done boolean? set when that location must not run the filters again
---@field pending_access boolean? set while the checks wait for NGINX's access phase
---@field body_unmeasured boolean? set while a body of unknown length is yet to be held to its limit
---@field expanded integer? the bytes that variables have come to in templates
---@field at_end (fun(state: State))[]?
---@field counted integer? the kinds of limit that have counted the request, as bits
---@field count_key string? the count of requests under way that it is part of
---@field count_namespace string? whose count that is
---
--- The response:
---@field answered boolean? set when Lua writes the answer itself
---@field signing_in boolean? set when the answer is the redirect of auth-signin
---@field failed_with integer? the status that has led to an error page; a request gets only one
---@field intercepted { challenges: string|string[]|false|nil }? what is kept of a response that the header filter has dropped
---@field response table? the header changes of a snippet's `if` block, which replace the policy's
---@field challenges string[]? the values of WWW-Authenticate so far
---@field cookie string? the Set-Cookie of a sticky session
---
--- External authentication:
---@field auth_reply Reply?
---@field auth_variable (fun(name: string): string?)? gives the $upstream_* variables within auth_request_set
---@field auth_cookies string[]? the service's Set-Cookie lines
---@field auth_cookies_always boolean? whether an error gets them too
---
--- A server block with raw directives:
---@field server_host string? the host whose block it is
---@field raw_server boolean? set in such a block
---@field first_uri string? the path that the request came with
---@field first_args string? and its query
---@field taken_back boolean? set once Lua has overruled NGINX's choice of a location, which normalises the path
---@field wrong_location boolean? set while NGINX would make that choice again
---@field children table<number, State>? the states of its subrequests
---@field parent State? in a subrequest, the state of the request that made it

local READS_REQUEST_ID = boot.reads.request_id

local _M = {}

--- A filter returns this in place of a status when the path has changed and must be routed again.
_M.REROUTE = "reroute"

-- The states by their number as an ngx.ctx. A later request gets the same number and table, and so makes no garbage.
local states = {}
-- Those numbers as $genkan_state has them, and the other way round.
local texts, numbers = {}, {}

-- A field that is set to nil keeps its place in the table. Finding it a new one would
-- cost more, and the JIT compiles a trace for each order that the places come to have.
-- Returns whether that has left the table empty.
local function clear_usual(state)
  state.settings, state.host, state.uri, state.route, state.policy = nil, nil, nil, nil, nil
  state.backend, state.label, state.endpoint, state.expanded, state.id_text = nil, nil, nil, nil, nil
  if not next(state) then
    return true
  end
  state.saved, state.captures, state.rewritten, state.received, state.replaced = nil, nil, nil, nil, nil
  state.balancing, state.canary, state.at_end, state.auth_reply, state.counted = nil, nil, nil, nil, nil
  state.count_key, state.count_namespace, state.next_location, state.any_origin = nil, nil, nil, nil
  return not next(state)
end

local function new_state()
  local state = {
    settings = 0, host = 0, uri = 0, route = 0, policy = 0, backend = 0, label = 0, endpoint = 0, expanded = 0, id_text = 0,
    saved = 0, captures = 0, rewritten = 0, received = 0, replaced = 0, balancing = 0, canary = 0, at_end = 0, auth_reply = 0, counted = 0,
    count_key = 0, count_namespace = 0, next_location = 0, any_origin = 0,
  }
  clear_usual(state)
  return state
end

local function empty_state(number)
  local state = states[number]
  if not (state and clear_usual(state)) then
    state = new_state()
    states[number] = state
  end
  return state
end

local function empty_table()
  return {}
end

--- Returns the state of a new request.
---@return State
function _M.begin()
  local state = push_ctx(empty_state)
  if not READS_REQUEST_ID then -- else both must be NGINX's, to be the same
    local text, from = take_random()
    state.id_text = text
    set_nocopy("genkan_request_id", text, from, random.LENGTH)
  end
  return state
end

--- Returns the state of the current request, or nil if it never reached Genkan.
---@return State?
function _M.current()
  local number = ctx_number()
  local state = find_ctx(number)
  if state and state == states[number] and state.host then -- and not the ngx.ctx of a snippet's Lua
    return state
  end
  state = find_ctx(numbers[vars.get("genkan_state")] or -1)
  if state and ngx.is_subrequest then
    return subrequest.state(state)
  end
  return state
end

--- Reports whether the client's connection has TLS.
---@return boolean
function _M.is_tls()
  local _, length = var_bytes("https")
  return length > 0
end

--- Returns the status of the last attempt at a backend, if that got one.
---@return integer?
function _M.upstream_status()
  return (tonumber((ngx.var.upstream_status or ""):match("%d+$")))
end

--- Lets later locations find the state, also after X-Accel-Redirect.
---@param state State
function _M.save(state)
  if not state.saved and not state.parent then
    local number = ctx_number()
    local text = texts[number] or tostring(number)
    state.saved, texts[number], numbers[text] = true, text, number
    set_nocopy("genkan_state", text, 1, #text)
  end
end

--- Gives the request an empty ngx.ctx, in which a snippet's Lua cannot disturb the state.
---@param state State
function _M.detach(state)
  _M.save(state)
  push_ctx(empty_table)
end

--- Goes on in a named location.
---@param state State
---@param location string
function _M.exec(state, location)
  _M.save(state)
  state.next_location = location
  return ngx.exec(location)
end

--- Returns the state of a request that exec sent here. A backend can name any
--- location in X-Accel-Redirect, and such a request gets nil.
---@return State?
function _M.after_exec()
  local state = _M.current()
  if state and state.next_location then
    state.next_location = nil
    return state
  end
end

local function for_child(callback, state)
  return function()
    callback(state)
  end
end

--- Calls a function once the request has ended.
---@param state State
---@param callback fun(state: State)
---@param first boolean? before those that are there already
function _M.defer(state, callback, first)
  if state.parent then -- a subrequest has no log phase
    return _M.defer(state.parent, for_child(callback, state))
  end
  local list = state.at_end
  if not list then
    state.at_end = { callback }
  elseif first then
    table.insert(list, 1, callback)
  else
    list[#list + 1] = callback
  end
end

return _M
