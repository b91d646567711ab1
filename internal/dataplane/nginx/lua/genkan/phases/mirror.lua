-- Addresses the copy of a request. It runs in the mirror's subrequest, so the request itself never waits for DNS.
local headers = require("genkan.request.headers")
local request = require("genkan.request")
local template = require("genkan.request.template")
local url = require("genkan.net.url")
local waits = require("genkan.quotas.waits")

local var = ngx.var

local _M = {}

--- The rewrite phase of the mirror's location.
function _M.address()
  local state = (request.current() or {}).parent
  local config = state and state.policy and state.policy.mirror
  if not config then
    return ngx.exit(ngx.HTTP_NOT_FOUND)
  end
  if not waits.may_mirror(state) then
    return ngx.exit(ngx.HTTP_SERVICE_UNAVAILABLE)
  end
  config.expand_url = config.expand_url or template.url(config.url)
  config.expand_host = config.expand_host or template.line(config.host)
  var.genkan_mirror_headers = headers.as_received(state) -- now, as the request may move on while DNS answers
  local place, err = url.locate(config.expand_url(state), config)
  if not place then
    ngx.log(ngx.ERR, "mirror-target of ", state.policy.source.id, ": ", err)
    return ngx.exit(ngx.HTTP_BAD_GATEWAY)
  end
  if config.addPath then
    place.path = var.request_uri
  elseif config.addQuery and var.args then
    place.path = place.path .. (place.path:find("?", 1, true) and "&" or "?") .. var.args
  end
  var.genkan_mirror_url, var.genkan_mirror_name = url.direct(place), place.name
  var.genkan_mirror_host = config.expand_host and config.expand_host(state) or place.name
  var.genkan_mirror_length = not config.noBody and var.content_length or ""
end

return _M
