-- The answer to a call. Its headers are parsed only as they are asked for, since most never are.
local new_table = require("table.new")

local byte, find, match = string.byte, string.find, string.match

local SPACE = byte(" ")

---@class Reply
---@field status integer
---@field head string the status line and the headers, as they were sent
---@field body string? absent if it was longer than asked for
---@field private lower string the head in lower case
---@field private found table<string, string[]>
local Reply = {}
Reply.__index = Reply

--- Returns an answer.
---@param status integer
---@param head string
---@param body string?
---@return Reply
function Reply.new(status, head, body)
  return (setmetatable({ status = status, head = head, body = body, lower = head:lower(), found = false }, Reply))
end

local function collect(self, start, last, values)
  if not last then
    return values
  end
  local value = match(self.head, "^[ \t]*([^%z\r\n]*)", last + 1)
  values[#values + 1] = (byte(value, -1) or 0) > SPACE and value or match(value, "^.*%S") or ""
  local _, following = find(self.lower, start, last, true)
  return collect(self, start, following, values)
end

--- Returns the values of a header, if the answer has it.
---@param key string its name in lower case
---@return string[]?
function Reply:values(key)
  local values = self.found and self.found[key]
  if not values then
    local start = "\n" .. key .. ":"
    local _, last = find(self.lower, start, 1, true)
    if last then
      values = collect(self, start, last, new_table(1, 0))
      self.found = self.found or new_table(0, 2)
      self.found[key] = values
    end
  end
  return values or nil
end

--- Returns a header's first value.
---@param key string
---@return string?
function Reply:first(key)
  local values = self:values(key)
  return values and values[1]
end

--- Returns a header's values as one.
---@param key string
---@return string?
function Reply:joined(key)
  local values = self:values(key)
  return values and (values[2] and table.concat(values, ", ") or values[1])
end

--- Returns the names of all headers in lower case, as a set.
---@return table<string, boolean>
function Reply:keys()
  local keys = {}
  for key in self.lower:gmatch("\n([%w!#%%&'*+.^_`|~-]+):") do
    keys[key] = true
  end
  return keys
end

return Reply
