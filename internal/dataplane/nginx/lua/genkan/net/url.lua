-- Finds where a URL that NGINX is to call leads.
local address = require("genkan.net.address")
local resolver = require("genkan.net.resolver")

local _M = {}

---@class Place
---@field tls boolean
---@field name string the host, with no port
---@field addresses string[]
---@field port integer
---@field path string with its query

--- Splits a URL and resolves its host. It may yield.
---@param text string
---@param target { trusted: boolean? } the part of a policy that the URL is from
---@return Place?, string? err
function _M.locate(text, target)
  local scheme, authority, path = text:match("^(%a+)://([^/?#]+)([^#]*)")
  local name, port = (authority or ""):match("^([%w._-]+):?(%d*)$")
  if not name then
    name, port = (authority or ""):match("^(%[[%x:.]+%]):?(%d*)$")
  end
  scheme = scheme and scheme:lower()
  if not name or scheme ~= "http" and scheme ~= "https" or (tonumber(port) or 0) > 65535 then
    return nil, "it is not an http or https URL once its variables are filled in"
  end
  -- As in NGINX, no search domain is tried: whoever can name a Service must not get the call.
  local addresses = resolver.lookup(target, name:match("^%[?(.-)[].]?$") .. ".", target.trusted)
  if not addresses then
    return nil, name .. " has no address that may be called"
  end
  local place = { tls = scheme == "https", name = name, addresses = {} }
  place.port = tonumber(port) or place.tls and 443 or 80
  place.path = path:sub(1, 1) == "/" and path or "/" .. path
  local first = math.random(#addresses)
  for i = 1, #addresses do
    place.addresses[i] = address.bracket(addresses[(first + i) % #addresses + 1])
  end
  return place
end

--- Writes a place as a URL with an address in place of its host, which NGINX need not resolve.
---@param place Place
---@return string
function _M.direct(place)
  return (place.tls and "https://" or "http://") .. place.addresses[1] .. ":" .. place.port .. place.path
end

return _M
