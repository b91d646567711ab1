-- Answers the callback and the sign-out path, which a host has for all of its sign-ins.
local cookies = require("genkan.filters.auth.cookies")
local identity = require("genkan.filters.auth.identity")
local sign_in = require("genkan.filters.auth.sign_in")
local values = require("genkan.store.values")
local vars = require("genkan.ffi.vars")

local var = ngx.var

---@type Filter
local _M = { name = "signIns", order = { rewrite = 85 } }

-- The parameter state, and a session's cookies, start with this much of their sign-in's binding. See shortName in Go.
local NAME_LENGTH = 12
local MAX_SIGN_INS = 32
local SIGN_OUT = "/_genkan/sign-out"

function _M.prepare(list)
  local config = { by_name = {} }
  for _, field in ipairs(list) do
    local settings = values.get(field, identity.prepare)
    local name = settings.signIn.binding:sub(1, NAME_LENGTH)
    config.by_name[name], config.namespace = config.by_name[name] or {}, config.namespace or settings.namespace
    table.insert(config.by_name[name], settings)
  end
  return config
end

-- The agent gets only the settings that the request names, so that a host's other sign-ins cost it nothing.
local function named_in(text, pattern, config)
  local list, seen = {}, {}
  for name in text:gmatch(pattern) do
    for _, settings in ipairs(not seen[name] and config.by_name[name] or {}) do
      list[#list + 1] = #list < MAX_SIGN_INS and settings or nil
    end
    seen[name] = true
  end
  return list[1] and list
end

-- The query holds the code, which no log may have.
local function hide_query(path)
  ngx.req.set_uri_args("")
  vars.override("request_uri", path)
  vars.override("request", ngx.req.get_method() .. " " .. path .. " " .. (var.server_protocol or ""))
end

function _M.request(state, config)
  if state.parent then
    return 403
  elseif state.explanation then
    return 302
  end
  local path = state.route.exact
  local target = path .. "?" .. (var.args or "")
  local named = path == SIGN_OUT and named_in(cookies.of_request().own, "%-(%x+)%-0=", config)
    or named_in(target, "[?&]state=(%x+)", config)
  hide_query(path)
  return sign_in.answer(state, named and named[1].namespace or config.namespace, path, named, target)
end

return _M
