-- Adds fields to the lines that NGINX itself logs about a backend. NGINX has no setting for that, and a Lua phase after the
-- failure would cost every request. But it keeps the backend's URI only to print it there, so the fields are appended to that.
--
-- Probe: error_line. Without it, the lines stay as they are.
local base = require("resty.core.base")
local boot = require("genkan.boot")
local ffi = require("ffi")
local vars = require("genkan.ffi.vars")

ffi.cdef([[
  typedef struct { void *first; uintptr_t count; } genkan_states_t;
  typedef struct { uint32_t signature; void *before[8]; void **upstream; genkan_states_t *states; void *pool; } genkan_logged_t;
  char *ngx_pnalloc(void *pool, size_t size);
  char *ngx_escape_json(char *to, const char *from, size_t size);
]])

local C, cast, copy, get_request, min, tonumber = ffi.C, ffi.cast, ffi.copy, base.get_request, math.min, tonumber
local Bytes = ffi.typeof("const char *")
local Request, Text, Words = ffi.typeof("genkan_logged_t *"), ffi.typeof("genkan_str_t *"), ffi.typeof("void **")

-- NGINX cuts a line at 2,048 bytes, and prints both the request and the URI before the fields.
local MAX_TARGET, MAX_ID = 600, 128
-- A byte can grow to \u001b.
local MAX_ESCAPE = 6
-- NGINX's request and its upstream are longer than this many words, and have the fields among them.
local WORDS = 140
local ROUTE, POD, ID = '", route: "', '", pod: "', '", request_id: "'
local ID_LENGTH = #ID

local _M = {}

local uri_at, request_line_at, has_id

local function find(words, pointer)
  for i = 1, WORDS do
    if words[i] == pointer then
      return i
    end
  end
end

-- The state of the attempt is followed by the method, the scheme and the URI, of two words each.
local function find_fields(request)
  if boot.failedProbes.error_line or request.states == nil or request.states.count ~= 1 then
    return false
  end
  local state_at, bytes_at = find(request.upstream, request.states.first), find(cast(Words, request), vars.pin("request"))
  if state_at and bytes_at then
    uri_at, request_line_at, has_id = state_at + 5, bytes_at - 1, pcall(vars.bytes, "req_id") -- a template may lack it
  end
  return uri_at ~= nil
end

--- Returns what `describe` takes for a route.
---@param text string without quotes and control characters
---@return string
function _M.route(text)
  return ROUTE .. text .. POD
end

--- Has the errors of the attempt that begins name a route, a pod and $req_id. Call it in the balancer phase.
---@param route string a result of `route`
---@param pod string without quotes and control characters
---@param again boolean? whether an attempt may have come before
---@param own_ids string? a text of IDs that need no escapes, into which $req_id may point
function _M.describe(route, pod, again, own_ids)
  local request = cast(Request, get_request())
  if not uri_at and not find_fields(request) then
    return
  end
  local line, uri = cast(Text, cast(Words, request) + request_line_at), cast(Text, request.upstream + uri_at)
  if line.len > MAX_TARGET then
    vars.pin("request") -- the access log keeps all of it
    line.len = MAX_TARGET
  end
  local length = tonumber(uri.len)
  if again then
    length = (ffi.string(uri.data, length):find(ROUTE, 1, true) or length + 1) - 1
  end
  local id, id_length = nil, 0
  if has_id then
    id, id_length = vars.bytes("req_id")
  end
  length, id_length = min(length, MAX_TARGET), min(id_length, MAX_ID)
  local is_own = own_ids and type(id) == "cdata" and id >= cast(Bytes, own_ids) and id < cast(Bytes, own_ids) + #own_ids
  local text = C.ngx_pnalloc(request.pool, length + #route + #pod + ID_LENGTH + (is_own and id_length or id_length * MAX_ESCAPE))
  if text == nil then
    return
  end
  copy(text, uri.data, length)
  copy(text + length, route, #route)
  length = length + #route
  copy(text + length, pod, #pod)
  length = length + #pod
  copy(text + length, ID, ID_LENGTH)
  length = length + ID_LENGTH
  if is_own then
    copy(text + length, id, id_length)
    uri.len, uri.data = length + id_length, text
  else -- a client has chosen it
    uri.len, uri.data = C.ngx_escape_json(text + length, id, id_length) - text, text
  end
end

return _M
