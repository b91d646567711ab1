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

local function split(text)
  local scheme, authority, path = text:match("^(%a+)://([^/?#]+)([^#]*)")
  local name, port = (authority or ""):match("^([%w._-]+):?(%d*)$")
  if not name then
    name, port = (authority or ""):match("^(%[[%x:.]+%]):?(%d*)$")
  end
  scheme = scheme and scheme:lower()
  if not name or scheme ~= "http" and scheme ~= "https" or (tonumber(port) or 0) > 65535 then
    return nil
  end
  return {
    text = text, tls = scheme == "https", name = name, port = tonumber(port) or scheme == "https" and 443 or 80,
    path = path:sub(1, 1) == "/" and path or "/" .. path,
    -- As in NGINX, no search domain is tried: whoever can name a Service must not get the call.
    absolute_name = name:match("^%[?(.-)[].]?$") .. ".",
  }
end

local function from_any_start(addresses)
  local list, first = {}, math.random(#addresses)
  for i = 1, #addresses do
    list[i] = address.bracket(addresses[(first + i) % #addresses + 1])
  end
  return list
end

--- Splits a URL and resolves its host. It may yield.
---@param text string
---@param target { trusted: boolean? } the part of a policy that the URL is from, which keeps its last URL's parts
---@return Place?, string? err
function _M.locate(text, target)
  local parts = target.last_url
  if not parts or parts.text ~= text then
    parts = split(text)
    target.last_url = parts
  end
  if not parts then
    return nil, "it is not an http or https URL once its variables are filled in"
  end
  local addresses = resolver.lookup(target, parts.absolute_name, target.trusted)
  if not addresses then
    return nil, parts.name .. " has no address that may be called"
  end
  addresses = addresses[2] and from_any_start(addresses) or { address.bracket(addresses[1]) }
  return { tls = parts.tls, name = parts.name, port = parts.port, path = parts.path, addresses = addresses }
end

--- Writes a place as a URL with an address in place of its host, which NGINX need not resolve.
---@param place Place
---@return string
function _M.direct(place)
  return (place.tls and "https://" or "http://") .. place.addresses[1] .. ":" .. place.port .. place.path
end

return _M
