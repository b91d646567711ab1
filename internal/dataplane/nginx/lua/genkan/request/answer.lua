-- Answers a request from Lua, as NGINX's `return` would.
local boot = require("genkan.boot")
local errors = require("genkan.request.errors")
local request = require("genkan.request")
local structs = require("genkan.ffi.structs")
local template = require("genkan.request.template")

local var = ngx.var

local _M = {}

--- Returns the status that ends the client's whole connection.
---@return integer
function _M.disconnect()
  structs.disconnect_client()
  return 444 -- NGINX's code for no answer
end

--- Makes a redirect to a path absolute, unless the policy wants it relative.
---@param state State
---@param location string
---@return string
function _M.absolute(state, location)
  local policy = state.policy
  if location:sub(1, 1) ~= "/" or policy.relativeRedirects then
    return location
  end
  local scheme, port = var.scheme, policy.portInRedirects and var.pass_server_port
  local usual = not port or port == (scheme == "https" and "443" or "80")
  return scheme .. "://" .. var.host .. (usual and "" or ":" .. port) .. location
end

--- Returns where the route sends a client in place of a 401, if it has such a place. As in
--- ingress-nginx, that redirect gets none of the headers of the route's snippet.
---@param state State
---@return string?
function _M.sign_in(state)
  local sign_in = state.policy.sign_in
  if sign_in then
    state.signing_in = true
    return sign_in(state)
  end
end

--- Ends the request. An error with no body gets NGINX's own page, or the route's.
---@param state State
---@param status integer
---@param location string?
---@param body string?
function _M.send(state, status, location, body)
  if template.overflowed(state) then
    return ngx.exit(ngx.HTTP_INTERNAL_SERVER_ERROR)
  elseif location or not body and status >= 400 then
    if location then
      ngx.header["Location"] = _M.absolute(state, location)
    end
    if errors.catches(state, status) then
      return errors.raise(state, status)
    elseif not location and state.policy.globalErrors and boot.errorPages[tostring(status)] then -- this location catches nothing itself
      return request.exec(state, "@genkan_error_" .. status)
    end
    return ngx.exit(status)
  end
  if not pcall(ngx.req.discard_body) then -- it throws at a malformed chunk
    return ngx.exit(ngx.HTTP_BAD_REQUEST)
  end
  state.answered = true
  ngx.status = status
  if status ~= 204 and status ~= 304 then
    ngx.header["Content-Length"] = #(body or "")
  end
  ngx.send_headers()
  if body then
    ngx.print(body)
  end
  return ngx.exit(ngx.HTTP_OK)
end

return _M
