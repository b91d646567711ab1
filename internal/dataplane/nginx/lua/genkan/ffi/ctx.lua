-- The Lua module's table of ngx.ctx tables. NGINX forgets a request's ngx.ctx at each internal redirect, but the
-- module keeps the table until the request ends. Its number there finds it again, and no log phase has to free it.
--
-- Probe: ctx. Genkan cannot do without it.
local base = require("resty.core.base")
local ffi = require("ffi")

local C = ffi.C
local get_request, ref_in_table = base.get_request, base.ref_in_table

local tables = debug.getregistry().ngx_lua_ctx_tables

local _M = {}

--- Makes a table the request's ngx.ctx. Unlike an assignment to ngx.ctx, it keeps the one before.
---@param table_for fun(number: integer): table gets the table's number, which no other request has until this one ends
---@return table
function _M.push(table_for)
  local number = ref_in_table(tables, true)
  C.ngx_http_lua_ffi_set_ctx_ref(get_request(), number)
  local ctx = table_for(number)
  tables[number] = ctx
  return ctx
end

--- Returns the number of the request's ngx.ctx, which is negative if it has none.
---@return integer
function _M.number()
  return (C.ngx_http_lua_ffi_get_ctx_ref(get_request(), nil, nil)) -- no tail call, as in vars.lua
end

--- Returns the table of that number.
---@param number integer
---@return table?
function _M.find(number)
  return number > 0 and tables[number] or nil -- the JIT cannot compile a negative index
end

--- Returns a number that tells a request from its subrequests, and those from one another.
---@return number
function _M.request_key()
  return (tonumber(ffi.cast("uintptr_t", get_request())))
end

return _M
