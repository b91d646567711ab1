-- Among thousands of hosts, a request spends more time waiting for their tables than running Lua. A decoded table has
-- grown key by key and keeps the slots of dropped ones, so what is held for long is copied into one that just fits.
local new_table = require("table.new")

--- Returns a copy of a table's fields.
---@param fields table
---@param spare integer how many more it will get
---@param items integer? the length of the list that it will hold besides
---@return table
return function(fields, spare, items)
  local count = spare
  for _ in pairs(fields) do
    count = count + 1
  end
  local copy = new_table(items or 0, count)
  for name, value in pairs(fields) do
    copy[name] = value
  end
  return copy
end
