-- Checks a password against an htpasswd hash.
local agent = require("genkan.agent")
local ffi = require("ffi")
local lrucache = require("resty.lrucache")
local template = require("genkan.template")

ffi.cdef([[
  void *ngx_create_pool(size_t size, void *log);
  void ngx_destroy_pool(void *pool);
  intptr_t ngx_crypt(void *pool, const char *password, const char *salt, char **hashed);
  int CRYPTO_memcmp(const char *a, const char *b, size_t length);
]])

local C = ffi.C

local MAX_PASSWORD = 256
local REMEMBER_SECONDS = 300

-- All zeros is a log that NGINX writes nothing to.
local silent_log, hashed = ffi.new("char[256]"), ffi.new("char *[1]")
local verdicts = assert(lrucache.new(2048))

local _M = {}

--- Prepares the configuration in place.
---@param config table
---@return table
function _M.prepare(config)
  config.realm, config.users = template.line(config.realm or {}), config.users or {}
  return config
end

-- NGINX's own function, so that exactly its kinds of hash work.
local function matches_quickly(password, hash)
  local pool = C.ngx_create_pool(1024, silent_log)
  local result = C.ngx_crypt(pool, password, hash, hashed) == 0 and ffi.string(hashed[0]) or ""
  C.ngx_destroy_pool(pool)
  return #result == #hash and C.CRYPTO_memcmp(result, hash, #hash) == 0
end

local function matches(password, hash)
  local key = ngx.sha1_bin(hash .. "\0" .. password)
  local verdict = verdicts:get(key)
  if verdict == nil then
    if hash:sub(1, 2) == "$2" then -- bcrypt would stall every request of the worker
      local answer, err = agent.ask("/bcrypt", { hash = hash, password = ngx.encode_base64(password) })
      if not answer then
        ngx.log(ngx.ERR, "cannot check a password: ", err)
        return nil
      end
      verdict = answer.matches
    else
      verdict = matches_quickly(password, hash)
    end
    verdicts:set(key, verdict, REMEMBER_SECONDS)
  end
  return verdict
end

--- Returns true to admit, or a status.
---@param state State
---@param config table
---@return true|integer
function _M.check(state, config)
  local encoded = (ngx.var.http_authorization or ""):match("^[Bb][Aa][Ss][Ii][Cc] +(%S+)")
  local user, password = (encoded and ngx.decode_base64(encoded) or ""):match("^([^:]+):([^%z]*)$")
  local hash = user and #password <= MAX_PASSWORD and config.users[user]
  if hash then
    local verdict = matches(password, hash)
    if verdict == nil then
      return 503
    elseif verdict then
      local _ = ngx.var.remote_user -- the log must learn it before the header goes
      return true
    end
  end
  ngx.header["WWW-Authenticate"] = 'Basic realm="' .. config.realm(state):gsub('["\\]', "\\%0") .. '"'
  return 401
end

return _M
