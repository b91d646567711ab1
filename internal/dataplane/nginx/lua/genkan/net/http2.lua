-- Sends one request over plain HTTP/2, and ignores the answer. It is all that a mirror of gRPC needs.
local band, rshift, char = bit.band, bit.rshift, string.char

local DATA, HEADERS, RST_STREAM, SETTINGS, GOAWAY, WINDOW_UPDATE, CONTINUATION = 0, 1, 3, 4, 7, 8, 9
local END_STREAM, ACK, END_HEADERS = 1, 1, 4
local INITIAL_WINDOW_SIZE = 4
local FIRST_WINDOW, MAX_FRAME, MAX_FRAMES_READ = 65535, 16384, 100000

local _M = {}

local function frame(kind, flags, stream, payload)
  return char(0, rshift(#payload, 8), band(#payload, 0xff), kind, flags, 0, 0, 0, stream) .. payload
end

local function number(text, from, to)
  local value = 0
  for i = from, to do
    value = value * 256 + (text:byte(i) or 0)
  end
  return value
end

-- HPACK's string: a length in seven bits, which further bytes carry on.
local function literal(text)
  local length, bytes = #text, ""
  if length >= 127 then
    length, bytes = length - 127, char(127)
    while length >= 128 do
      length, bytes = rshift(length, 7), bytes .. char(128 + band(length, 127))
    end
  end
  return bytes .. char(length) .. text
end

local function opening(copy, has_body)
  local block = {}
  local own = { { ":method", copy.method }, { ":scheme", "http" }, { ":authority", copy.host }, { ":path", copy.target } }
  for _, list in ipairs({ own, { { "te", "trailers" } }, copy.fields }) do
    for _, field in ipairs(list) do
      block[#block + 1] = "\0" .. literal(field[1]) .. literal(field[2])
    end
  end
  local text, frames = table.concat(block), { "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", frame(SETTINGS, 0, 0, "") }
  for from = 1, #text, MAX_FRAME do
    local flags = (from + MAX_FRAME > #text and END_HEADERS or 0) + (from == 1 and not has_body and END_STREAM or 0)
    frames[#frames + 1] = frame(from == 1 and HEADERS or CONTINUATION, flags, 1, text:sub(from, from + MAX_FRAME - 1))
  end
  return frames
end

-- Reads a frame, and notes how far the peer lets the connection and the stream send. It returns the frame's kind.
local function receive(socket, windows)
  local head, err = socket:receive(9)
  local length, payload = head and number(head, 1, 3), head and ""
  if head and length > MAX_FRAME then
    return nil, "the answer is not HTTP/2"
  elseif head and length > 0 then
    payload, err = socket:receive(length)
  end
  if not payload then
    return nil, err
  end
  local kind, flags = head:byte(4, 5)
  if kind == WINDOW_UPDATE then
    local which = number(head, 6, 9) == 0 and "connection" or "stream"
    windows[which] = windows[which] + number(payload, 1, 4)
  elseif kind == SETTINGS and band(flags, ACK) == 0 then
    for at = 1, #payload, 6 do
      windows.initial = number(payload, at, at + 1) == INITIAL_WINDOW_SIZE and number(payload, at + 2, at + 5) or windows.initial
    end
    socket:send(frame(SETTINGS, ACK, 0, ""))
  end
  return kind
end

local function exchange(socket, copy, body, deadline)
  local windows, sent, frames = { connection = FIRST_WINDOW, initial = FIRST_WINDOW, stream = 0 }, 0, 0
  local result, err = socket:send(opening(copy, body.length > 0))
  while result and ngx.now() < deadline and frames < MAX_FRAMES_READ do
    local room = math.min(body.length, windows.connection, windows.initial + windows.stream, sent + MAX_FRAME) - sent
    if room > 0 then
      local piece = assert(body.read(sent, room))
      sent = sent + #piece
      result, err = socket:send(frame(DATA, sent == body.length and END_STREAM or 0, 1, piece))
    else
      frames, result, err = frames + 1, receive(socket, windows)
      if result == HEADERS then
        return true
      elseif result == RST_STREAM or result == GOAWAY then
        return nil, "it refused the request"
      end
    end
  end
  return nil, err or "timeout"
end

--- Sends a request, and waits for its answer to begin. It yields.
---@param endpoint { host: string, port: integer? }
---@param copy Copy
---@param body Body
---@param connect_ms integer
---@param wait_ms integer
---@return boolean? answered, string? err
function _M.send(endpoint, copy, body, connect_ms, wait_ms)
  local socket = ngx.socket.tcp()
  socket:settimeouts(connect_ms, wait_ms, wait_ms)
  local answered, err = socket:connect(unpack({ endpoint.host, endpoint.port })) -- a Unix socket takes no port, not even nil
  if answered then
    answered, err = exchange(socket, copy, body, ngx.now() + wait_ms / 1000)
    socket:close()
  end
  return answered, err
end

return _M
