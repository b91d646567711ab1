-- Draws the mirrors that get a copy of the request, and writes it down as the backend will get it. net/copies.lua sends it.
local balancer = require("genkan.balancer")
local body = require("genkan.request.body")
local body_length = require("genkan.ffi.vars").body_length
local callee = require("genkan.net.callee")
local changes = require("genkan.request.changes")
local headers = require("genkan.request.headers")
local weights = require("genkan.routing.weights")

local var = ngx.var

---@type Filter
local _M = { name = "copies", order = { access = 52 }, main_only = true, side_effects = true }

function _M.prepare(mirrors, policy)
  for _, mirror in ipairs(mirrors) do
    callee.prepare(mirror, policy)
  end
  return mirrors
end

local function fields()
  local list = {}
  for key, values in pairs(ngx.req.get_headers(0)) do
    if not headers.PER_HOP[key] and not changes.VARIABLES[key] and key ~= "proxy" and not key:find("^x%-original%-forwarded%-") then
      for _, value in ipairs(type(values) == "table" and values or { values }) do
        list[#list + 1] = { key, value }
      end
    end
  end
  for key, variable in pairs(changes.VARIABLES) do
    local value = not headers.PER_HOP[key] and var[variable] or ""
    list[#list + 1] = value ~= "" and { key, value } or nil
  end
  return list
end

function _M.request(state, mirrors)
  local drawn
  for _, mirror in ipairs(mirrors) do
    if weights.roll(mirror) < mirror.share then
      drawn = drawn or {}
      drawn[#drawn + 1] = mirror
    end
  end
  -- Only a body that Lua has read stays where Lua can find it. One that is yet to be measured is read for that.
  if not drawn or body_length() ~= 0 and not state.body_unmeasured and not body.read(state) then
    return nil
  end
  state.copy = {
    mirrors = drawn, namespace = state.policy.source.namespace, method = ngx.req.get_method(),
    fields = fields(), host = var.genkan_upstream_host,
    target = state.target or state.rewritten and ngx.escape_uri(var.uri, 0) .. var.is_args .. (var.args or "") or var.request_uri,
  }
  balancer.supervise(state)
end

return _M
