-- Passes a worker's QUIC sockets on to its successor, at a reload.
--
-- NGINX has an old worker and its successor read one socket. Each then gets packets of the other's connections, and
-- those hang. So here a worker reads a socket only while it holds that socket's lock. Once it is told to quit,
-- it gives its requests a moment to finish, ends the connections that remain, and closes the socket.
local libc = require("genkan.ffi.libc")
local quic = require("genkan.ffi.quic")

-- An old worker takes no new connection, so new clients wait for as long as this lasts.
local GRACE_SECONDS = 1
-- A predecessor that takes longer is stuck.
local LONGEST_WAIT_SECONDS = 3
local POLL_SECONDS = 0.05

local _M = {}

local function take_over(sockets, deadline)
  for _, socket in ipairs(sockets) do
    if not socket.locked then
      socket.locked = libc.try_lock(socket.fd)
      quic.set_reading(socket, socket.locked or libc.coarse_time() > deadline)
    end
  end
end

local function any_connections(sockets)
  for _, socket in ipairs(sockets) do
    if quic.connections(socket)[1] then
      return true
    end
  end
end

local function retire(sockets)
  local deadline = libc.coarse_time() + GRACE_SECONDS
  while any_connections(sockets) and libc.coarse_time() < deadline do
    ngx.sleep(POLL_SECONDS)
  end
  for _, socket in ipairs(sockets) do
    quic.set_reading(socket, false)
    quic.end_connections(socket)
  end
  if any_connections(sockets) then
    ngx.sleep(POLL_SECONDS) -- NGINX now tells the clients
  end
  for _, socket in ipairs(sockets) do
    libc.unbind(socket.fd, socket.family)
  end
end

-- It runs for the worker's whole life. A timer that only began at the end might find too many others running.
local function watch(_, sockets, deadline)
  while not ngx.worker.exiting() do
    ngx.sleep(POLL_SECONDS)
    take_over(sockets, deadline)
  end
  retire(sockets)
end

--- Runs in each worker as it starts.
function _M.init_worker()
  local sockets, deadline = quic.sockets(), libc.coarse_time() + LONGEST_WAIT_SECONDS
  for _, socket in ipairs(sockets) do
    for _, fd in ipairs(socket.others) do -- the kernel sends packets to a socket for as long as any process has it open
      libc.close(fd)
    end
  end
  take_over(sockets, deadline)
  assert(ngx.timer.at(0, watch, sockets, deadline))
end

return _M
