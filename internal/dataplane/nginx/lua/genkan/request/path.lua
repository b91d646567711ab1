-- Replaces a request's path, or its start, and leaves the rest as the client wrote it.
local template = require("genkan.request.template")

local var = ngx.var

local _M = {}

local function unhex(digits)
  return string.char(tonumber(digits, 16))
end

--- Undoes a path's escapes. Unlike ngx.unescape_uri, it leaves a plus alone.
---@param path string
---@return string
function _M.decode(path)
  return (path:gsub("%%(%x%x)", unhex))
end

-- Returns what follows the prefix, or nil if the client's spelling could mean another path than the one that matched.
local function rest_as_written(prefix)
  local written = var.request_uri:match("^[^?#]*")
  local decoded = _M.decode(written) .. "/"
  if decoded:sub(1, #prefix + 1) ~= prefix .. "/" or decoded:find("/%.%.?/") then
    return nil
  end
  local at = 1
  for _ = 1, #prefix do
    at = at + (written:find("^%%%x%x", at) and 3 or 1)
  end
  return (written:sub(at):gsub("^%%2[Ff]", "/"))
end

--- Returns the path and the query, for a request line or a Location.
---@param state State
---@param change { to: string, prefix: string? }? none keeps the path
---@return string
function _M.changed(state, change)
  local path, prefix = change and change.to or "", not change and "" or change.prefix
  if prefix then
    path = path .. (not state.redirected and not state.reroutes and rest_as_written(prefix)
      or template.escape(state.uri:sub(#prefix + 1), "[^%w/._~!$&'()*+,;=:@-]"))
  end
  return (path == "" and "/" or path) .. var.is_args .. (var.args or "")
end

return _M
