-- NGINX's own password hashing, so that exactly the kinds of hash work that auth_basic knows.
--
-- Probe: crypt. Genkan cannot do without it.
local ffi = require("ffi")

ffi.cdef([[
  void *ngx_create_pool(size_t size, void *log);
  void ngx_destroy_pool(void *pool);
  intptr_t ngx_crypt(void *pool, const char *password, const char *salt, char **hashed);
  int CRYPTO_memcmp(const char *a, const char *b, size_t length);
]])

local C = ffi.C

-- All zeros is a log that NGINX writes nothing to.
local silent_log, hashed = ffi.new("char[256]"), ffi.new("char *[1]")

local _M = {}

--- Reports whether a password has this htpasswd hash.
---@param password string
---@param hash string
---@return boolean
function _M.matches(password, hash)
  local pool = C.ngx_create_pool(1024, silent_log)
  local result = C.ngx_crypt(pool, password, hash, hashed) == 0 and ffi.string(hashed[0]) or ""
  C.ngx_destroy_pool(pool)
  return #result == #hash and C.CRYPTO_memcmp(result, hash, #hash) == 0
end

return _M
