-- Certificates, parsed once in each worker.
local ocsp = require("ngx.ocsp")
local ssl = require("ngx.ssl")
local store = require("genkan.store")

local _M = {}

local function prepare(certificate)
  local chain, chain_err = ssl.parse_pem_cert(certificate.chain)
  local key, key_err = ssl.parse_pem_priv_key(certificate.key.confidential)
  if not chain or not key then
    ngx.log(ngx.ERR, "OpenSSL cannot read the certificate ", certificate.name, ": ", chain_err or key_err)
    return { name = certificate.name }
  end
  return {
    name = certificate.name, chain = chain, key = key,
    staple = certificate.staple and ngx.decode_base64(certificate.staple), staple_until = certificate.stapleUntil,
  }
end

--- Returns a certificate by its name.
---@type fun(name: string): table?
_M.get = store.reader("certificates", prepare)

--- Shows a certificate in the current handshake. One that could not be read leaves the self-signed one.
---@param certificate table
---@return boolean
function _M.present(certificate)
  if not certificate.chain then
    return true
  end
  ssl.clear_certs()
  local ok, err = ssl.set_cert(certificate.chain)
  if ok then
    ok, err = ssl.set_priv_key(certificate.key)
  end
  if not ok then
    ngx.log(ngx.ERR, "OpenSSL refuses the certificate ", certificate.name, ": ", err)
  elseif certificate.staple and ngx.time() < certificate.staple_until then
    ocsp.set_ocsp_status_resp(certificate.staple) -- without it the handshake is still good
  end
  return ok or false
end

return _M
