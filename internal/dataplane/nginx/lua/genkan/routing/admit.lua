-- The first steps of every request: who the client is, which host it wants, and
-- whether that host will speak to it.
local address = require("genkan.net.address")
local boot = require("genkan.boot")
local forwarded = require("genkan.request.forwarded")
local hosts = require("genkan.routing.hosts")
local settings = require("genkan.store.settings")
local store = require("genkan.store")
local vars = require("genkan.ffi.vars")

local var = ngx.var

local _M = {}

--- Finds the host, in the newest model.
---@param state State
function _M.find_host(state)
  state.settings = settings.get()
  local host, unknown = hosts.named(vars.get("host"))
  state.host = host or state.server_host and hosts.get(state.server_host) or hosts.default()
  if unknown then
    state.host_unknown = true
  end
end

--- Fills in a new request's state.
---@param state State
---@param server_host string? the host that serves a name which no Ingress defines, in place of the default
function _M.begin(state, server_host)
  store.sync()
  if server_host then
    state.server_host = server_host
  end
  _M.find_host(state)
  if boot.reads.server_name then
    vars.override("server_name", state.host.name)
  end
  if boot.reads.subdomain and state.host.name:find("^%*") then
    var.subdomain = var.host:match("^[^.]*")
  end
  if state.settings.forwarded then
    forwarded.apply(state.settings.forwarded)
  end
end

local function listed(patterns, value)
  for _, pattern in ipairs(patterns or {}) do
    if pattern.regex then
      local from, _, err = ngx.re.find(value, pattern.regex, "jo")
      if from or err then
        return true
      end
    elseif value:lower() == (pattern.text or "") then
      return true
    end
  end
end

--- Reports whether the administrator's block lists name the client.
---@param state State
---@return "header"|"address"|nil by
function _M.blocked(state)
  local config = state.settings
  if config.blockAddresses and address.holds(config.blockAddresses, var.binary_remote_addr) then
    return "address"
  elseif listed(config.blockAgents, var.http_user_agent or "") or listed(config.blockReferers, var.http_referer or "") then
    return "header"
  end
end

return _M
