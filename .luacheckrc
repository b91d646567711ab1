-- The Lua runs inside NGINX's Lua module, on LuaJIT.
std = "ngx_lua"
max_line_length = 140
include_files = { "**/*.lua" }
exclude_files = { ".tools/**", "dist/**" }
