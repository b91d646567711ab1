-- Changes the path that the backend gets. Unlike a rewrite of NGINX, it keeps escapes such as %2F.
local changes = require("genkan.request.changes")
local path = require("genkan.request.path")
local proxying = require("genkan.ffi.proxying")

local var = ngx.var

---@type Filter
local _M = { name = "pathChange", order = { access = 44 } }

local TAKES_NO_PATH = { grpc = true, grpcs = true, fastcgi = true }

function _M.needs_location()
  return true -- the entry location has no $genkan_target
end

-- grpc_pass sends the client's own spelling for as long as NGINX has not changed the path.
local function replace_written(state, target)
  local written = var.request_uri
  local intact = not (state.rewritten or state.redirected or state.taken_back or state.policy.raw_location) and written:sub(1, 1) == "/"
  if intact and proxying.set_target(target) then
    changes.until_answered(state, function()
      proxying.set_target(written)
    end)
    return true
  end
end

function _M.request(state, change)
  local target, scheme = path.changed(state, change), state.policy.upstream.scheme
  state.target = target
  if not TAKES_NO_PATH[scheme] then
    var.genkan_target = var.genkan_target .. target
  elseif not state.explanation and (scheme == "fastcgi" or not replace_written(state, target)) then
    ngx.req.set_uri(path.decode(target:match("^[^?]*")), false, true)
  end
end

return _M
