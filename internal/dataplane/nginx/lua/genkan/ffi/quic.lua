-- NGINX's QUIC sockets and connections, and the parts of a request over them for which Lua has no API.
--
-- Probe: quic. Without it HTTP/3 is off, and nothing here is called.
local base = require("resty.core.base")
local ffi = require("ffi")
require("genkan.ffi.vars") -- for its declarations

ffi.cdef([[
  typedef struct {
    void *data;
    unsigned write:1, accept:1, instance:1, active:1, disabled:1, ready:1, oneshot:1, complete:1, eof:1, error:1;
    int available; void *handler;
  } genkan_event_t;
  typedef struct { int fd; const uint16_t *address; } genkan_listening_t;
  typedef struct genkan_whole_connection_s genkan_whole_connection_t;
  typedef struct { void *before[7]; genkan_whole_connection_t *parent, *connection; } genkan_stream_t;
  struct genkan_whole_connection_s {
    void *data; genkan_event_t *read, *write; int fd; void *io[4]; genkan_listening_t *listening;
    void *sent, *log, *pool, *between[6]; genkan_stream_t *stream; void *more[7]; uintptr_t number, start_time, requests;
    unsigned buffered:8, log_error:3, timedout:1, error:1; void *last;
  };
  typedef struct { uint32_t signature; genkan_whole_connection_t *connection; } genkan_quic_request_t;
  typedef struct {
    void *before[24]; char *listening; uintptr_t listening_count, listening_size; void *between[34];
    uintptr_t connection_count, file_count; genkan_whole_connection_t *connections;
  } genkan_cycle_t;
  typedef intptr_t (*genkan_event_action_t)(genkan_event_t *event, intptr_t kind, uintptr_t flags);
  typedef struct { genkan_event_action_t add, del; } genkan_event_actions_t;

  genkan_cycle_t *genkan_cycle asm("ngx_cycle");
  genkan_event_actions_t genkan_event_actions asm("ngx_event_actions");
  void *genkan_allocate(void *pool, size_t size) asm("ngx_pcalloc");
  void genkan_quic_receive(genkan_event_t *event) asm("ngx_quic_recvmsg");
  void genkan_quic_end(genkan_whole_connection_t *connection, uintptr_t code, const char *reason) asm("ngx_quic_finalize_connection");
]])

local C, cast, get_request = ffi.C, ffi.cast, base.get_request

local Request, Words = ffi.typeof("genkan_quic_request_t *"), ffi.typeof("const char **")

local READ_EVENT = 0x2001 -- EPOLLIN and EPOLLRDHUP
local H3_NO_ERROR = 0x100
-- NGINX keeps the pointers to these texts.
local RETIRING, REFUSED = "reload or shutdown", "refused"
-- NGINX's request is about this many words long. These are the distances between its fields, in words.
local WORDS, BODY_BEFORE_LINE, AUTHORITY_AFTER_PATH = 200, 7, 9
-- More than NGINX's record of a body takes.
local BODY_BYTES = 256

local _M = {}

local function connection()
  return cast(Request, get_request()).connection
end

--- Reports whether the current request has come over QUIC.
---@return boolean
function _M.is_current()
  return connection().stream ~= nil
end

--- Reports whether the client of the current request, which has come over QUIC, has given it up.
---@return boolean
function _M.client_has_left()
  return connection().write.error == 1
end

--- Ends the whole connection of the current request, which has come over QUIC.
function _M.disconnect_client()
  local stream = connection().stream
  if stream.connection == connection() then -- no probe can check this structure
    C.genkan_quic_end(stream.parent, H3_NO_ERROR, REFUSED)
  end
end

--- In the log phase, keeps NGINX from resetting the stream of a whole response. It still resets that of any other.
function _M.clear_error()
  connection().error = 0
end

-- The places of two fields in NGINX's request. A variable points at the bytes of a field near each.
local authority_at, body_at

local function variable(name)
  return (C.ngx_http_get_variable(get_request(), ffi.new("genkan_str_t", #name, name), C.ngx_hash_key(name, #name)))
end

local function find_fields(words)
  local line, target = variable("request"), variable("request_uri")
  for i = 0, WORDS do
    if not body_at and words[i] == line.data then
      body_at = i - BODY_BEFORE_LINE
    elseif words[i] == target.data and words[i + 1] == target.data + target.len then
      authority_at = i + AUTHORITY_AFTER_PATH
      return
    end
  end
end

--- Returns the :authority as the client wrote it. NGINX's variables have it only without its port.
--- Call it before anything has changed the request.
---@return string?
function _M.authority()
  local words = cast(Words, get_request())
  if not authority_at then
    find_fields(words)
  end
  if authority_at and words[authority_at] ~= nil then
    return (ffi.string(words[authority_at], words[authority_at + 1] - words[authority_at]))
  end
end

--- Has NGINX take a body that it has not begun to read for an empty one.
function _M.discard_body()
  local words = cast(Words, get_request())
  if not body_at then
    find_fields(words)
  end
  if words[body_at] == nil then
    words[body_at] = C.genkan_allocate(connection().pool, BODY_BYTES)
  end
end

local function connections_that(test)
  local list, all = {}, C.genkan_cycle.connections
  for i = 0, tonumber(C.genkan_cycle.connection_count) - 1 do
    if all[i].fd ~= -1 and test(all + i) then
      list[#list + 1] = all + i
    end
  end
  return list
end

--- One of this worker's listening sockets.
---@class QUICSocket
---@field fd integer
---@field family integer
---@field others integer[] the descriptors, in this process, of the other workers' sockets for the same address
---@field package listener ffi.cdata*

local function socket_of(listener)
  local cycle, address, others = C.genkan_cycle, listener.listening.address, {}
  for i = 0, tonumber(cycle.listening_count) - 1 do
    local listening = cast("genkan_listening_t *", cycle.listening + i * cycle.listening_size)
    if listening.address == address and listening.fd ~= listener.fd then
      others[#others + 1] = listening.fd
    end
  end
  return { fd = listener.fd, family = address[0], others = others, listener = listener }
end

--- Lists this worker's QUIC sockets. Call it before the worker is told to quit.
---@return QUICSocket[]
function _M.sockets()
  local receive = cast("void *", C.genkan_quic_receive)
  local list = connections_that(function(candidate) return candidate.read.handler == receive end)
  for i, listener in ipairs(list) do
    list[i] = socket_of(listener)
  end
  return list
end

--- Has this worker read a socket's packets, or leave them alone.
---@param socket QUICSocket
---@param reads boolean
function _M.set_reading(socket, reads)
  local event = socket.listener.read
  if (event.active == 1) ~= reads then
    C.genkan_event_actions[reads and "add" or "del"](event, READ_EVENT, 0)
  end
end

--- Lists the connections that have come through a socket. The list is valid until Lua yields.
---@param socket QUICSocket
---@return ffi.cdata*[]
function _M.connections(socket)
  return connections_that(function(candidate)
    return candidate.fd == socket.fd and candidate.stream == nil and candidate ~= socket.listener
  end)
end

--- Ends a socket's connections, and tells their clients. NGINX does that once Lua has yielded.
---@param socket QUICSocket
function _M.end_connections(socket)
  for _, client in ipairs(_M.connections(socket)) do
    C.genkan_quic_end(client, H3_NO_ERROR, RETIRING)
  end
end

--- For the probe: returns the current request's connection.
_M.current_connection = connection

return _M
