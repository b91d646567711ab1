-- The settings that apply to every host.
local address = require("genkan.net.address")
local store = require("genkan.store")
local template = require("genkan.request.template")

local _M = {}

-- Returns, by port, what the names of each listener's hosts start with.
local function by_port(listeners)
  local starts = {}
  for _, listener in ipairs(listeners) do
    starts[listener.port] = listener.name .. " "
  end
  return starts
end

local function prepare(settings)
  settings.listeners = settings.listeners and by_port(settings.listeners)
  settings.blockAddresses = address.set(settings.blockAddresses)
  settings.statusClients = address.set(settings.statusClients or {})
  settings.limitKey = template.text(settings.limitKey or {})
  template.headers(settings.requestHeaders)
  template.headers(settings.responseHeaders)
  if settings.forwarded then
    settings.forwarded.trusted = address.set(settings.forwarded.trusted or {})
  end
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
