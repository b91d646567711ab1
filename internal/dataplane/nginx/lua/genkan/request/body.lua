-- Reads a request's body ahead of NGINX, so that it can be sent more than once.

local _M = { MAX_IN_MEMORY = 1024 * 1024 }

-- grpc_pass cuts a body short when it sends it from a file for the second time.
local function take_into_memory(state, name)
  local file = assert(io.open(name, "rb"))
  state.unrepeatable = file:seek("end") > _M.MAX_IN_MEMORY
  local text = not state.unrepeatable and file:seek("set") and file:read("*a")
  file:close()
  if text then
    ngx.req.set_body_data(text)
  end
end

--- Reads the whole body. It may yield.
---@param state State
---@return boolean read false where the Lua module refuses, as 0.10.26 does for HTTP/2 with no length
function _M.read(state)
  if not pcall(ngx.req.read_body) then
    return false
  end
  local name = (state.policy.upstream.scheme or ""):find("^grpc") and ngx.req.get_body_file()
  if name then
    take_into_memory(state, name)
  end
  return true
end

return _M
