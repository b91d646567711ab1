-- A small HTTP/1.1 client on cosockets, for auth services, mirrors and the controller.
-- Debian packages none, and a subrequest would give neither HTTP/2 nor the answer's body.
local Reply = require("genkan.net.reply")

local _M = { ABANDONED = "the client has left" }

local MAX_HEAD, PIECE, MAX_CHUNKS, MAX_INTERIM = 128 * 1024, 16 * 1024, 4096, 9
-- How often a call asks whether anyone still wants its answer.
local CHECK_MS = 250
local UNPOOLED = { pool = "unpooled" }

-- Reads ahead in bounded pieces, since the peer may be anyone's.
local Reader = {}
Reader.__index = Reader

function Reader:fill()
  local piece, err = nil, "timeout"
  while err == "timeout" and ngx.now() < self.deadline do
    piece, err = self.socket:receiveany(PIECE)
    if err == "timeout" and self.abandoned and self.abandoned() then
      err = _M.ABANDONED
    end
  end
  self.buffer, self.err = self.buffer == "" and piece or self.buffer .. (piece or ""), err or false
  return piece
end

function Reader:take(count)
  while #self.buffer < count do
    if not self:fill() then
      return nil
    end
  end
  local text = self.buffer:sub(1, count)
  self.buffer = self.buffer:sub(count + 1)
  return text
end

-- Takes the text up to the first of two endings.
function Reader:upto(ending, other)
  local _, last = self.buffer:find(ending, 1, true)
  local _, other_last = self.buffer:find(other or ending, 1, true)
  if last or other_last then
    return self:take(math.min(last or other_last, other_last or last))
  elseif #self.buffer <= MAX_HEAD and self:fill() then
    return self:upto(ending, other)
  end
end

local function read_head(reader, interim)
  local head = reader:upto("\n\r\n", "\n\n")
  local status = tonumber((head or ""):match("^HTTP/1%.%d (%d%d%d)") or "")
  if status and status < 200 then
    return interim < MAX_INTERIM and read_head(reader, interim + 1) or nil
  end
  return status and Reply.new(status, head)
end

local function keeps_connection(reply)
  return reply.head:sub(1, 8) == "HTTP/1.1" and (reply:first("connection") or ""):lower() ~= "close"
end

local function read_chunks(reader, limit)
  local pieces, total = {}, 0
  while true do
    local size = tonumber((reader:upto("\n") or ""):match("^%x+") or "", 16)
    total = total + (size or 0)
    if not size or total > limit or #pieces > MAX_CHUNKS then
      return nil
    elseif size == 0 then
      return reader:upto("\n") == "\r\n" and table.concat(pieces) or nil -- trailers are not worth a connection
    end
    local piece = reader:take(size + 2)
    if not piece then
      return nil
    end
    pieces[#pieces + 1] = piece:sub(1, -3)
  end
end

-- Returns the body, and whether the connection is left ready for another request.
local function read_body(reader, reply, call)
  local length = tonumber((reply:first("content-length") or ""):match("^%d+$") or "")
  local body
  if call.head_only or reply.status == 204 or reply.status == 304 then
    body = ""
  elseif reply:first("transfer-encoding") then
    body = read_chunks(reader, call.max_body)
  elseif length then
    body = length <= call.max_body and reader:take(length) or nil
  else
    repeat until #reader.buffer > call.max_body or not reader:fill()
    return reader.err == "closed" and reader.buffer or nil, false
  end
  return body, body and reader.buffer == ""
end

local function connect(call, host)
  local socket = ngx.socket.tcp()
  socket:settimeouts(call.connect_ms, call.wait_ms, math.min(call.wait_ms, CHECK_MS))
  local options = call.pool and { pool = call.pool.name .. " " .. host, pool_size = call.pool.size } or UNPOOLED
  local ok, err
  if call.port then
    ok, err = socket:connect(host, call.port, options)
  else
    ok, err = socket:connect(host, options)
  end
  if ok and call.sni and socket:getreusedtimes() == 0 then
    ok, err = socket:sslhandshake(false, call.sni ~= "" and call.sni or nil, false)
  end
  return ok and socket, err
end

local function send(socket, call, deadline)
  local sent, err = socket:send(call.text)
  for from = 0, call.body and call.body.length - 1 or -1, PIECE do
    if not sent or ngx.now() > deadline then
      return nil, err or "timeout"
    end
    sent, err = socket:send(assert(call.body.read(from, PIECE)))
  end
  return sent, err
end

local function exchange(socket, call)
  local deadline = ngx.now() + call.wait_ms / 1000
  local reader = setmetatable({ socket = socket, buffer = "", err = false, deadline = deadline, abandoned = call.abandoned }, Reader)
  local sent, err = send(socket, call, deadline)
  local reply = sent and read_head(reader, 0)
  if not reply then
    socket:close()
    return nil, err or reader.err or "the answer is not HTTP"
  end
  local clean = false
  if call.pool or call.wants_body and call.wants_body(reply) then
    reply.body, clean = read_body(reader, reply, call)
  end
  if call.pool and clean and keeps_connection(reply) and socket:getreusedtimes() + 1 < call.pool.requests then
    socket:setkeepalive(call.pool.idle_ms, call.pool.size)
  else
    socket:close()
  end
  return reply
end

---@class Call
---@field hosts string[] addresses to try in turn, or one "unix:PATH"
---@field port integer?
---@field sni string? set for TLS; empty to send no name
---@field text string|string[] the request
---@field body Body? what follows it
---@field head_only boolean?
---@field max_body integer
---@field wants_body (fun(reply: Reply): boolean)? without a pool, the body is read only if this says so
---@field connect_ms integer
---@field wait_ms integer for the whole answer
---@field abandoned (fun(): boolean)? ends the wait early
---@field pool { name: string, size: integer, requests: integer, idle_ms: integer }?

--- Makes a call. It yields.
---@param call Call
---@return Reply?, string? err
function _M.call(call)
  local reply, socket, err
  for _, host in ipairs(call.hosts) do
    repeat -- the peer may have closed a pooled connection just now
      socket, err = connect(call, host)
      local reused = socket and call.pool and socket:getreusedtimes() > 0
      if socket then
        reply, err = exchange(socket, call)
        if reply or err == "timeout" or err == _M.ABANDONED then
          return reply, err
        end
      end
    until not reused
  end
  return nil, err
end

return _M
