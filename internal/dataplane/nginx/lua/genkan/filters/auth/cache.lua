-- The cache of auth services' answers. It keeps and finds them by the rules of NGINX's proxy_cache.
local auth = require("genkan.quotas.fair_dict").auth
local cjson = require("cjson.safe")
local Reply = require("genkan.net.reply")

local dict = auth.dict

local MAX_VARY, MAX_ENTRY = 128, 2 * 1024 * 1024

local _M = {}

local function joined(reply, name)
  return table.concat(reply:values(name) or {}, ","):lower()
end

-- The service has the last word, in the first of these headers that it sends.
local function seconds_by_headers(reply)
  local accel, expires = reply:first("x-accel-expires"), reply:first("expires")
  local at, number = (accel or ""):match("^(@?)(%d+)$")
  if number then
    return tonumber(number) - (at == "@" and ngx.time() or 0)
  end
  local control = joined(reply, "cache-control")
  if control:find("no%-cache") or control:find("no%-store") or control:find("private") then
    return 0
  end
  local age = control:match("s%-maxage=([^,; ]*)") or control:match("max%-age=([^,; ]*)")
  if age then
    return tonumber(age:match("^%d+$")) or 0
  end
  return expires and (ngx.parse_http_time(expires) or 0) - ngx.time()
end

local function seconds_to_keep(reply, vary, by_status)
  if reply:values("set-cookie") or #vary > MAX_VARY or vary:find("*", 1, true) then -- it is for one client only
    return 0
  end
  return seconds_by_headers(reply) or by_status[tostring(reply.status)] or by_status.any or 0
end

local function variant_text(question, vary)
  local parts = { question.key, vary }
  for name in vary:gmatch("[^, \t]+") do
    local value = question:header(name)
    parts[#parts + 1] = #value .. ":" .. value
  end
  return table.concat(parts, "\0")
end

local function variant_key(question, vary)
  return auth:key(question.namespace, ngx.sha1_bin(vary == "" and question.key .. "\0" or variant_text(question, vary)))
end

---@class Question
---@field namespace string
---@field key string
---@field header fun(self: Question, name: string): string gives a header of the request, by its lower-case name

-- Answers by their text, until the next collection of garbage. Requests share them, and so must not change them.
local decoded = setmetatable({}, { __mode = "v" })

local function read(key)
  local text = dict:get(key)
  local kept = text and decoded[text]
  if text and not kept then
    kept = cjson.decode(text)
    kept = kept.vary and kept or Reply.new(kept.status, kept.head, kept.body)
    decoded[text] = kept
  end
  return kept
end

--- Returns the answer that is kept for a question.
---@param question Question
---@return Reply?
function _M.get(question)
  local kept = read(variant_key(question, ""))
  if kept and kept.vary then
    return read(variant_key(question, kept.vary))
  end
  return kept
end

local function write(key, value, seconds)
  local text = cjson.encode(value)
  if #text <= MAX_ENTRY then
    auth:charge(text)
    dict:set(key, text, math.min(seconds, 2 ^ 31))
  end
end

--- Keeps an answer, if it may be kept.
---@param question Question
---@param reply Reply
---@param by_status table<string, number> seconds, by status or "any"
function _M.put(question, reply, by_status)
  local vary = joined(reply, "vary")
  local seconds = seconds_to_keep(reply, vary, by_status)
  if seconds <= 0 then
    return
  end
  write(variant_key(question, vary), { status = reply.status, head = reply.head, body = reply.body }, seconds)
  if vary ~= "" then
    write(variant_key(question, ""), { vary = vary }, seconds)
  end
end

return _M
