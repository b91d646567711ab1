-- Tells the cookies of sign-ins from a request's others. Only package identity reads what is in them.
local _M = {}

---@class Cookies
---@field own string those of sign-ins, as in the header
---@field others string
---@field header string

---@type Cookies
local NONE = { own = "", others = "", header = "" }

-- The results by the header's text. Clients choose those, so the table is emptied once it holds this much.
local MAX_BYTES, OVERHEAD = 4 * 1024 * 1024, 200
local divided, bytes = {}, 0

local function divide(header)
  local own, others = {}, {}
  for cookie in header:gmatch("[^; \t][^;]*") do
    local list = (cookie:find("^genkan%-auth%-") or cookie:find("^__Host%-genkan%-auth%-")) and own or others
    list[#list + 1] = cookie
  end
  local cookies = { own = table.concat(own, "; "), others = table.concat(others, "; "), header = header }
  if bytes > MAX_BYTES then
    divided, bytes = {}, 0
  end
  divided[header], bytes = cookies, bytes + 2 * #header + OVERHEAD
  return cookies
end

--- Returns the request's cookies. Requests share the result, and so must not change it.
---@return Cookies
function _M.of_request()
  local header = ngx.var.http_cookie
  return header and (divided[header] or divide(header)) or NONE
end

return _M
