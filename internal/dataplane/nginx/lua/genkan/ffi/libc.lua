-- The C library's functions that Lua lacks. They are Linux's stable interface, so they need no probe.
local ffi = require("ffi")

ffi.cdef([[
  typedef struct { long seconds, nanoseconds; } genkan_time_t;
  typedef struct { int fd; short events, revents; } genkan_pollfd_t;
  int genkan_clock(int clock, genkan_time_t *time) asm("clock_gettime");
  int genkan_poll(genkan_pollfd_t *fds, unsigned long count, int timeout) asm("poll");
  int genkan_close(int fd) asm("close");
  int genkan_dup2(int from, int to) asm("dup2");
  int genkan_lockf(int fd, int command, long length) asm("lockf");
  int genkan_socket(int family, int type, int protocol) asm("socket");
  int inet_pton(int family, const char *text, void *bytes);
  int kill(int pid, int signal);
  int malloc_trim(size_t keep);
  void *mmap(void *address, size_t length, int protection, int flags, int fd, long offset);
  int prctl(int option, unsigned long a, unsigned long b, unsigned long c, unsigned long d);
  size_t strcspn(const char *text, const char *reject);
  int genkan_shutdown(int fd, int how) asm("shutdown");
]])

local C = ffi.C

local AF_INET, AF_INET6 = 2, 10
local CLOCK_MONOTONIC_COARSE = 6
local ESRCH, EAGAIN, EACCES = 3, 11, 13
local F_TLOCK = 2
local POLLRDHUP = 0x2000
local PROT_READ_WRITE, MAP_SHARED_ANONYMOUS = 0x3, 0x21
local PR_SET_PDEATHSIG, SIGQUIT = 1, 3
local SHUT_RDWR = 2
local SOCK_DGRAM_NONBLOCK = 0x802

local address, time, polled = ffi.new("char[16]"), ffi.new("genkan_time_t"), ffi.new("genkan_pollfd_t", 0, POLLRDHUP)

local _M = {}

--- Returns the 4 or 16 bytes of an IP address, or nil if the text is none.
---@param text string
---@return string?
function _M.parse_address(text)
  if C.inet_pton(AF_INET, text, address) == 1 then
    return ffi.string(address, 4)
  elseif C.inet_pton(AF_INET6, text, address) == 1 then
    return ffi.string(address, 16)
  end
end

--- Reports whether a text has a zero byte or any of these. Unlike a Lua pattern, this does not end the JIT's trace.
---@param text string
---@param bytes string
---@return boolean
function _M.has_any(text, bytes)
  return tonumber(C.strcspn(text, bytes)) < #text
end

--- Returns the seconds of a clock that moves every few milliseconds. Reading it needs no system call.
---@return number
function _M.coarse_time()
  C.genkan_clock(CLOCK_MONOTONIC_COARSE, time)
  return tonumber(time.seconds) + tonumber(time.nanoseconds) / 1e9
end

--- Reports whether the peer has closed a socket, even behind unread bytes.
---@param fd integer
---@return boolean
function _M.peer_has_closed(fd)
  polled.fd = fd
  return C.genkan_poll(polled, 1, 0) == 1 and bit.band(polled.revents, POLLRDHUP) ~= 0
end

--- Ends a connection in both directions. Its owner still has to close the socket.
---@param fd integer
function _M.shut_down(fd)
  C.genkan_shutdown(fd, SHUT_RDWR)
end

--- Closes a descriptor.
---@param fd integer
function _M.close(fd)
  C.genkan_close(fd)
end

--- Gives up a UDP socket, and puts one with no port in its place, since the descriptor's owner may still use it.
---@param fd integer
---@param family integer
function _M.unbind(fd, family)
  local unbound = C.genkan_socket(family, SOCK_DGRAM_NONBLOCK, 0)
  if unbound == -1 then -- this process has too many files
    return _M.close(fd)
  end
  C.genkan_dup2(unbound, fd)
  C.genkan_close(unbound)
end

--- Locks a descriptor's file until this process closes it or ends. It does not wait.
---@param fd integer
---@return boolean free false if another process has the lock
function _M.try_lock(fd)
  return C.genkan_lockf(fd, F_TLOCK, 0) == 0 or ffi.errno() ~= EAGAIN and ffi.errno() ~= EACCES
end

--- Reports whether there is no such process.
---@param pid integer
---@return boolean
function _M.process_is_gone(pid)
  return C.kill(pid, 0) ~= 0 and ffi.errno() == ESRCH
end

--- Has the kernel send this process SIGQUIT when its parent ends.
function _M.quit_with_parent()
  C.prctl(PR_SET_PDEATHSIG, SIGQUIT, 0, 0, 0)
end

--- Gives free memory back to the kernel.
function _M.trim_memory()
  C.malloc_trim(0)
end

--- Maps a number that processes forked later share, and returns its address.
---@return number?
function _M.new_shared_number()
  local page = tonumber(ffi.cast("intptr_t", C.mmap(nil, 8, PROT_READ_WRITE, MAP_SHARED_ANONYMOUS, -1, 0)))
  return page > 0 and page or nil
end

--- Returns that number as an array of one, which is read with no lock.
---@param page number
---@return ffi.cdata*
function _M.shared_number(page)
  return (ffi.cast("volatile double *", page))
end

return _M
