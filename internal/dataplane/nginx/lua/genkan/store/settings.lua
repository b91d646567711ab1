-- The settings that apply to every host.
local address = require("genkan.net.address")
local store = require("genkan.store")
local template = require("genkan.request.template")

local _M = {}

-- Requests point to these texts with no copy, so they must outlast the settings.
local port_texts = {}

local function by_port(list)
  local listeners = {}
  for _, listener in ipairs(list) do
    local public = listener.publicPort or listener.port
    port_texts[public] = tostring(public)
    listeners[listener.port] = { prefix = listener.name .. " ", publicPort = port_texts[public], since = listener.since }
  end
  return listeners
end

local function prepare_forwarded(config)
  if config then
    config.trusted = address.set(config.trusted or {})
  end
end

local function prepare(settings)
  settings.listeners = settings.listeners and by_port(settings.listeners)
  settings.blockAddresses = address.set(settings.blockAddresses)
  settings.statusClients = address.set(settings.statusClients or {})
  settings.limitKey = template.text(settings.limitKey or {})
  template.headers(settings.requestHeaders)
  template.headers(settings.responseHeaders)
  prepare_forwarded(settings.forwarded)
  prepare_forwarded(settings.forwardedBehindHop)
  settings.blocks = settings.blockAddresses or settings.blockAgents or settings.blockReferers
  return settings
end

local get = store.reader("settings", prepare)

--- Returns the current settings.
---@return table
function _M.get()
  return get("settings")
end

return _M
