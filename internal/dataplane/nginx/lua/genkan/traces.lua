-- Helps LuaJIT to compile a request as straight traces. What it cannot compile runs in its
-- interpreter, where each call into NGINX costs many times as much.
local _M = {}

local UNROLLED = 8

local STEP = [[
  item = list[%d] if item == nil then return end
  x, y, z = call(item, a, b) if x then return x, y, z end
]]

local REST = [[
  if list[%d] == nil then return end
  for i = %d, #list do
    x, y, z = call(list[i], a, b) if x then return x, y, z end
  end
]]

local each_source = "local call = ... return function(list, a, b) if not list then return end local item, x, y, z\n"
for i = 1, UNROLLED do
  each_source = each_source .. STEP:format(i)
end
each_source = each_source .. REST:format(UNROLLED + 1, UNROLLED + 1) .. "end"

--- Returns a function that calls this one for each item of a list, until it returns something. That is
--- a loop, but LuaJIT gives up on a loop of one or two rounds, and then on all code that leads to it.
---@generic T, A, B
---@param call fun(item: T, a: A, b: B): ...
---@return fun(list: T[]?, a: A?, b: B?): ...
function _M.each(call)
  return assert(loadstring(each_source, "=each"))(call)
end

--- Ends a trace and begins another. Call it before a loop that cannot be avoided: only the first
--- trace of a function gives up at a loop. Any built-in function that LuaJIT does not compile would do.
---@type fun()
_M.split = gcinfo

--- Wraps a function that ends in a tail call into C, and keeps its first result. LuaJIT cannot compile such a function on
--- its own, and after some tries refuses it within every other trace too. The wrapper is compiled first, so no try is made.
---@param call function
---@param parameters string as in the source, since each wrapper needs code of its own
---@return function
function _M.wrap(call, parameters)
  local source = ("local call = ... return function(%s) return (call(%s)) end"):format(parameters, parameters)
  return assert(loadstring(source, "=wrapper"))(call)
end

--- Wraps those of the Lua module's functions that many files call. It must run before they are loaded.
function _M.wrap_api()
  local wrap = _M.wrap
  -- luacheck: push ignore 122
  ngx.now, ngx.time, ngx.req.start_time = wrap(ngx.now, ""), wrap(ngx.time, ""), wrap(ngx.req.start_time, "")
  ngx.md5, ngx.md5_bin, ngx.sha1_bin = wrap(ngx.md5, "text"), wrap(ngx.md5_bin, "text"), wrap(ngx.sha1_bin, "text")
  -- luacheck: pop
  for _, fields in ipairs({ ngx.var, ngx.header }) do
    local methods = getmetatable(fields)
    methods.__index = wrap(methods.__index, "self, name")
  end
end

return _M
