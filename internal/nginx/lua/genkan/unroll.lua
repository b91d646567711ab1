-- Loops written out. The JIT compiles a request as one straight trace, and a loop would end it.

--- Returns a function that calls step(item, a, b) for each item, until one returns something.
---@generic T
---@param list T[]
---@param step fun(item: T, a: any, b: any): any, any, any
---@return fun(a: any, b: any): any, any, any
return function(list, step)
  local source = { "local list, step = ... return function(a, b) local x, y, z" }
  for i = 1, #list do
    source[i + 1] = ("x, y, z = step(list[%d], a, b) if x then return x, y, z end"):format(i)
  end
  return assert(loadstring(table.concat(source, "\n") .. " end", "=unrolled"))(list, step)
end
