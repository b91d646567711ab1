-- What a route asks of a request besides its path: the method, headers and query parameters.
local timed_regex = require("genkan.routing.timed_regex")

local _M = {}

-- Each returns a value of the request, or nil. They parse it once for all the routes that are tried.
local function header(parsed, name)
  parsed.headers = parsed.headers or ngx.req.get_headers(0)
  local value = rawget(parsed.headers, name:lower()) -- its metatable would take an underscore for a dash
  return type(value) == "table" and table.concat(value, ",") or value
end

local function parameter(parsed, name)
  parsed.query = parsed.query or ngx.req.get_uri_args(0)
  local value = parsed.query[name]
  if type(value) == "table" then
    value = value[1]
  end
  return value == true and "" or value
end

local function all_match(wanted, read, parsed, account)
  for _, want in ipairs(wanted or {}) do
    local value = read(parsed, want.name)
    local matches, err = value == want.value, nil
    if value and want.regex then
      matches, err = timed_regex.find(account, value, want.regex, "jo")
    end
    if not matches then
      return false, err
    end
  end
  return true
end

--- Reports whether the current request meets a route's conditions.
---@param when { method: string?, headers: table[]?, query: table[]? }
---@param parsed table starts empty, and keeps what has been parsed of the request for the next call
---@param account RegexAccount
---@return boolean holds, string? err if a regex failed, so that it is not known
function _M.hold(when, parsed, account)
  if when.method and when.method ~= ngx.req.get_method() then
    return false
  end
  local holds, err = all_match(when.headers, header, parsed, account)
  if not holds then
    return false, err
  end
  return all_match(when.query, parameter, parsed, account)
end

return _M
