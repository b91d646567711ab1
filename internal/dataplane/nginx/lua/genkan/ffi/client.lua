-- Notices that a client has left. lua_check_client_abort does so for an HTTP/2 stream, but not
-- behind unread bytes, such as a body or the last record of TLS.
local Request = require("genkan.ffi.structs").Request
local base = require("resty.core.base")
local ffi = require("ffi")

ffi.cdef([[
  typedef struct { int fd; short events, revents; } genkan_pollfd_t;
  int genkan_poll(genkan_pollfd_t *fds, unsigned long count, int timeout) asm("poll");
]])

local POLLRDHUP = 0x2000

local polled = ffi.new("genkan_pollfd_t", 0, POLLRDHUP)

local _M = {}

--- Reports whether the client has closed its connection.
---@return boolean
function _M.has_left()
  polled.fd = ffi.cast(Request, base.get_request()).connection.fd
  return ffi.C.genkan_poll(polled, 1, 0) == 1 and bit.band(polled.revents, POLLRDHUP) ~= 0
end

return _M
