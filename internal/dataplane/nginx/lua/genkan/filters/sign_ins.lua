-- Answers the callback and the sign-out path, which a host has for all of its sign-ins.
local identity = require("genkan.filters.auth.identity")
local sign_in = require("genkan.filters.auth.sign_in")
local values = require("genkan.store.values")
local vars = require("genkan.ffi.vars")

local var = ngx.var

---@type Filter
local _M = { name = "signIns", order = { rewrite = 85 } }

function _M.prepare(list)
  for i, config in ipairs(list) do
    list[i] = values.get(config, identity.prepare)
  end
  return list
end

-- The query holds the code, which no log may have.
local function hide_query(path)
  ngx.req.set_uri_args("")
  vars.override("request_uri", path)
  vars.override("request", ngx.req.get_method() .. " " .. path .. " " .. (var.server_protocol or ""))
end

function _M.request(state, list)
  if state.parent then
    return 403
  elseif state.explanation then
    return 302
  end
  local path = state.route.exact
  local target = path .. "?" .. (var.args or "")
  hide_query(path)
  return sign_in.answer(state, path, list, target)
end

return _M
