-- Where HTTP/3 is served, and what makes its requests look like those of HTTP/2.
local boot = require("genkan.boot")
local quic = require("genkan.ffi.quic")
local request = require("genkan.request")
local vars = require("genkan.ffi.vars")

local var = ngx.var

local _M = {
  --- Whether nginx.conf listens for QUIC.
  ON = boot.http3 ~= nil and not boot.http3.obstacle,
}

--- Reports whether the current request has come over HTTP/3.
---@return boolean
function _M.is_current()
  return _M.ON and quic.is_current()
end

--- Reports whether a host's TLS connections go to the stream module. That gets no QUIC, so NGINX would end them itself.
---@param host table
---@return boolean
function _M.excludes(host)
  return host.passthrough ~= nil or host.stream ~= nil
end

--- Prepares a new request that has come over HTTP/3.
---@param state State
function _M.begin(state)
  if ngx.is_subrequest then
    return
  end
  local authority = quic.authority()
  if authority then -- NGINX makes a Host header of it only for HTTP/2
    ngx.req.set_header("Host", authority)
    vars.override("http_host", authority) -- a template's directive may have read it already
  end
  -- When a header filter replaces a response, as for an error page, NGINX closes the
  -- connection afterwards. Over QUIC that resets the stream, and drops what is yet to be sent.
  request.defer(state, quic.clear_error)
end

--- Has the Lua module's API do over HTTP/3 what it does otherwise, for Genkan's Lua and a snippet's alike.
function _M.mend_api()
  local methods, discard_body = getmetatable(var), ngx.req.discard_body
  local index = methods.__index
  -- The module answers for $http_host by itself, and leaves the port out.
  function methods.__index(self, name)
    local value = index(self, name)
    return name == "http_host" and value and vars.find(name) or value
  end
  -- NGINX does nothing here, and would read a refused body, with no limit, on the way to an error page.
  function ngx.req.discard_body() -- luacheck: ignore 122
    discard_body()
    if quic.is_current() and not ngx.is_subrequest then
      quic.discard_body()
    end
  end
end

--- Returns the value of Alt-Svc for the current request. A Service or a load balancer may
--- have changed the port on the way, so only the Host header has the one that the client uses.
---@return string?
function _M.alt_svc()
  local port = tonumber(var.best_http_host:match(":(%d+)$")) or 443
  return port > 0 and port < 65536 and ('h3=":%d"; ma=86400'):format(port) or nil
end

return _M
