-- The state of a request, which must outlast ngx.exec and error pages although ngx.ctx does not.
local base = require("resty.core.base")
local boot = require("genkan.boot")
local ffi = require("ffi")
local request_id = require("genkan.ffi.request_id")
local subrequest = require("genkan.request.subrequest")

local C = ffi.C
local clear = require("table.clear")
local get_request, new_tab, ref_in_table = base.get_request, base.new_tab, base.ref_in_table
local lend = require("genkan.ffi.vars").lend
local next, tonumber = next, tonumber
local var = ngx.var

-- A ctx table stays in here until its request ends, even once NGINX has forgotten it.
local tables = debug.getregistry().ngx_lua_ctx_tables
-- Its place is then given to another request, which so can have the same memory and make no garbage.
local states, ids = {}, {}

--- Nothing may hold on to a state once its request has ended.
---@class State
---@field settings table
---@field host table
---@field uri string the path that was routed
---@field route table?
---@field label string? keeps the text of $proxy_upstream_name alive
---@field policy table?
---@field backend table?
---@field balancing table?
---@field endpoint table? that of the last attempt
---@field hop string? the named location that the request is on its way to
---@field own table<string, string>? the variables of compiled snippets
---@field received table<string, string>? the $http_* values of headers that were since replaced
---@field captures table|false|nil those of the last regex
---@field at_end (fun(state: State))[]?
---@field replaced table<string, string>? the names of those headers, by their lower-case forms
---@field sent_names table<string, string[]>? the names of the client's headers, by headers.fold
---@field expanded integer? the bytes that variables have come to in templates
---@field regex_seconds number?
---@field host_unknown boolean? set when a regex alias failed, and so may have been meant
---@field waits_for string? the namespace whose place it holds while it waits
---@field turn table? the semaphore of the shared limit's queue, while it has a turn
---@field rate_counted boolean?
---@field connection_counted boolean?
---@field counted_under string? the shared limit that has counted it
---@field native boolean? set when the server block has raw directives
---@field first_uri string? in such a block, the path that the request came with
---@field first_args string? and its query
---@field normalised boolean? set once NGINX would no longer send the path as the client wrote it
---@field server_host string? the host whose server block it is
---@field reclaimed boolean? set while NGINX's own choice of a location is known to be wrong
---@field pending_access boolean? set while the checks wait for NGINX's access phase
---@field challenges string[]? the values of WWW-Authenticate so far
---@field signing_in boolean? set when the answer is the redirect of auth-signin
---@field children table<integer, State>? the states of its subrequests
---@field saved string[]? in a subrequest, the values that the shared variables had before it
---@field parent State? in a subrequest, the state of the request that made it
---@field trace table[]? set when the request is only being explained

local _M = {}

-- A cleared table would have to find room for each key again, so the usual ones are only set to nil.
local function empty(state)
  state.settings, state.host, state.uri, state.route = nil, nil, nil, nil
  state.policy, state.backend, state.label, state.endpoint = nil, nil, nil, nil
  state.expanded = nil
  if next(state) then
    clear(state)
  end
end

--- Returns the state of a new request.
---@return State
function _M.begin()
  local ref = ref_in_table(tables, true)
  local state = states[ref]
  if state then
    empty(state)
  else
    state = new_tab(0, 8)
    states[ref], ids[ref] = state, ffi.new("char[?]", request_id.LENGTH)
  end
  tables[ref] = state
  C.ngx_http_lua_ffi_set_ctx_ref(get_request(), ref)
  if not boot.reads.request_id then -- else both must be NGINX's, to be the same
    request_id.write(ids[ref])
    lend("genkan_request_id", ids[ref], request_id.LENGTH)
  end
  return state
end

--- Returns the state of the current request, or nil if it never reached Genkan.
---@return State?
function _M.current()
  local ref = C.ngx_http_lua_ffi_get_ctx_ref(get_request(), nil, nil)
  local state = tables[ref]
  if state and state == states[ref] and state.host then
    return state
  end
  state = tables[tonumber(var.genkan_state) or -1]
  if state and ngx.is_subrequest then
    return subrequest.state(state)
  end
  return state
end

--- Lets later locations find the state, also after X-Accel-Redirect.
---@param state State
function _M.keep(state)
  if not state.kept then
    state.kept = true
    var.genkan_state = C.ngx_http_lua_ffi_get_ctx_ref(get_request(), nil, nil)
  end
end

--- Gives the request an empty ngx.ctx, in which a snippet's Lua cannot disturb the state.
---@param state State
function _M.detach(state)
  _M.keep(state)
  C.ngx_http_lua_ffi_set_ctx_ref(get_request(), ref_in_table(tables, {}))
end

--- Goes on in a named location.
---@param state State
---@param location string
function _M.hop(state, location)
  _M.keep(state)
  state.hop = location
  return ngx.exec(location)
end

--- Returns the state of a request that hop sent here. A backend can name any
--- location in X-Accel-Redirect, and such a request gets nil.
---@return State?
function _M.arrive()
  local state = _M.current()
  if state and state.hop then
    state.hop = nil
    return state
  end
end

--- Calls a function once the request has ended.
---@param state State
---@param callback fun(state: State)
function _M.defer(state, callback)
  if state.parent then -- a subrequest has no log phase
    return _M.defer(state.parent, function()
      callback(state)
    end)
  end
  local list = state.at_end or {}
  list[#list + 1] = callback
  state.at_end = list
end

return _M
