-- The parts of OpenSSL 3 that ngx.ssl does not reach.
--
-- Probe: openssl. Genkan cannot do without it, as client certificates are verified through it.
local base = require("resty.core.base")
local ffi = require("ffi")
local ssl = require("ngx.ssl")

-- The alias keeps clear of ngx.ssl's own declaration, which differs between versions.
ffi.cdef([[
  void *genkan_connection(void *r, const char **err) asm("ngx_http_lua_ffi_get_req_ssl_pointer");

  int SSL_set_session_id_context(void *ssl, const char *id, unsigned length);
  void *SSL_get_session(void *ssl);
  const char *SSL_SESSION_get0_id_context(void *session, unsigned *length);
  long SSL_ctrl(void *ssl, int command, long number, void *pointer);
  int SSL_set_cipher_list(void *ssl, const char *list);
  uint64_t SSL_set_options(void *ssl, uint64_t options);
  uint64_t SSL_clear_options(void *ssl, uint64_t options);

  void *TLS_method(void);
  void *SSL_CTX_new(void *method);
  void SSL_CTX_free(void *context);
  int SSL_CTX_set_cipher_list(void *context, const char *list);

  void *BIO_new_mem_buf(const char *bytes, int length);
  int BIO_free(void *bio);
  void *PEM_read_bio_X509(void *bio, void *, void *, void *);
  void *PEM_read_bio_X509_CRL(void *bio, void *, void *, void *);
  void X509_free(void *certificate);
  void X509_CRL_free(void *list);
  void *X509_STORE_new(void);
  void X509_STORE_free(void *store);
  int X509_STORE_add_cert(void *store, void *certificate);
  int X509_STORE_add_crl(void *store, void *list);
  int X509_STORE_set_flags(void *store, unsigned long flags);
  void ERR_clear_error(void);
]])

local C = ffi.C
local get_request = base.get_request

local SSL_CTRL_SET_VERIFY_CERT_STORE = 106
local SSL_OP_CIPHER_SERVER_PREFERENCE = 0x400000
local X509_V_FLAG_CRL_CHECK_ALL = 0x4 + 0x8

local ignored, length = ffi.new("const char *[1]"), ffi.new("unsigned[1]")

local function connection()
  return (C.genkan_connection(get_request(), ignored)) -- no tail call, as in vars.lua
end

local _M = {}

--- Lets the handshake resume only sessions with this context, and gives it to a new one.
---@param id string at most 32 bytes
function _M.set_session_context(id)
  C.SSL_set_session_id_context(connection(), id, #id)
end

--- Returns the context of the connection's session.
---@return string?
function _M.session_context()
  local session = C.SSL_get_session(connection())
  if session ~= nil then
    local id = C.SSL_SESSION_get0_id_context(session, length)
    return ffi.string(id, length[0])
  end
end

local function add_all(store, pem, read, add, free)
  local bio, count = C.BIO_new_mem_buf(pem, #pem), 0
  local item = read(bio, nil, nil, nil)
  while item ~= nil do
    count = count + add(store, item)
    free(item)
    item = read(bio, nil, nil, nil)
  end
  C.BIO_free(bio)
  C.ERR_clear_error() -- the end of the text counts as one
  return count > 0
end

local function store_with_revocations(authority)
  local store = ffi.gc(C.X509_STORE_new(), C.X509_STORE_free)
  -- The flag is set even if no list could be read, and then no certificate passes.
  C.X509_STORE_set_flags(store, X509_V_FLAG_CRL_CHECK_ALL)
  add_all(store, authority.ca, C.PEM_read_bio_X509, C.X509_STORE_add_cert, C.X509_free)
  if not add_all(store, authority.crl, C.PEM_read_bio_X509_CRL, C.X509_STORE_add_crl, C.X509_CRL_free) then
    ngx.log(ngx.ERR, "OpenSSL cannot read a revocation list, so no client certificate passes")
  end
  return store
end

--- Asks the client for a certificate. The handshake goes on whatever it sends, and
--- the result is left in $ssl_client_verify.
---@param config table
---@return boolean
function _M.ask_for_certificate(config)
  local authority = config.authority
  authority.parsed = authority.parsed or ssl.parse_pem_cert(authority.ca)
  if not authority.parsed or not ssl.verify_client(authority.parsed, config.depth) then
    ngx.log(ngx.ERR, "OpenSSL cannot use the CA for client certificates")
    return false
  end
  if authority.crl then
    authority.store = authority.store or store_with_revocations(authority)
    return C.SSL_ctrl(connection(), SSL_CTRL_SET_VERIFY_CERT_STORE, 1, authority.store) == 1
  end
  return true
end

--- Sets the ciphers of the current handshake.
---@param ciphers { list: string?, preferServer: boolean? }
---@return boolean
function _M.set_ciphers(ciphers)
  if ciphers.preferServer ~= nil then
    (ciphers.preferServer and C.SSL_set_options or C.SSL_clear_options)(connection(), SSL_OP_CIPHER_SERVER_PREFERENCE)
  end
  return not ciphers.list or C.SSL_set_cipher_list(connection(), ciphers.list) == 1
end

--- Reports whether a cipher list names any cipher.
---@param list string
---@return boolean
function _M.knows_ciphers(list)
  local context = C.SSL_CTX_new(C.TLS_method())
  local known = C.SSL_CTX_set_cipher_list(context, list) == 1
  C.SSL_CTX_free(context)
  C.ERR_clear_error()
  return known
end

return _M
