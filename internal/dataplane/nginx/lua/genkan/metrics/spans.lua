-- Describes requests as spans, and hands them to the controller in batches: see package
-- tracing. A request only ever appends to a list, so nothing downstream can hold it up.
local agent = require("genkan.net.agent")

local floor = math.floor
local var = ngx.var

local BATCH, MAX_BATCHES = 128, 32
local SEND_SECONDS = 0.25
local MAX_TEXT = 1024

local _M = {}

local batches, dropped = {}, 0
local ticking, sending, flush_due

-- An exiting worker may be the last one, so it has the controller export all that it holds.
local function send(exiting)
  flush_due = flush_due or exiting
  if sending then
    return
  end
  sending = true
  while batches[1] or flush_due do
    local question = { spans = table.remove(batches, 1), dropped = dropped }
    if not batches[1] then
      question.flush, flush_due = flush_due or ngx.worker.exiting(), false
    end
    dropped = 0
    if not agent.ask("/spans", question) then
      dropped = dropped + question.dropped + #(question.spans or {})
    end
    if #batches == 1 and #batches[1] < BATCH and not ngx.worker.exiting() then
      break -- it may still fill
    end
  end
  sending = false
end

local function enqueue(span)
  local batch = batches[#batches]
  if not batch or #batch == BATCH then
    if #batches == MAX_BATCHES then
      dropped = dropped + 1
      return
    end
    batch = {}
    batches[#batches + 1] = batch
  end
  batch[#batch + 1] = span
  if ngx.worker.exiting() or #batch == BATCH then
    return sending or ngx.timer.at(0, send)
  end
  ticking = ticking or ngx.timer.every(SEND_SECONDS, send)
end

local function cut(text)
  return text and text:sub(1, MAX_TEXT)
end

local function milliseconds(seconds)
  return floor(seconds * 1000 + 0.5)
end

--- Adds to a span's IDs what the client asked for, before any filter changes it.
---@param state State
---@param span { trace: string, id: string, parent: string?, tracestate: string? }
---@return table
function _M.begin(state, span)
  span.start, span.tracestate = milliseconds(ngx.req.start_time()), cut(span.tracestate)
  span.method, span.scheme, span.protocol = cut(ngx.req.get_method()), var.scheme, var.server_protocol
  span.host, span.path, span.route = cut(var.host), cut(var.request_uri:match("^[^?]*")), cut(state.route.path)
  span.client, span.userAgent, span.requestID = var.remote_addr, cut(var.http_user_agent), cut(var.req_id)
  local source = state.policy.source
  span.kind, span.namespace, span.object = source.kind, source.namespace, source.name
  return span
end

--- Completes the request's span, and queues it.
---@param state State
---@param span table
---@param name Expand? gives the span's name
function _M.finish(state, span, name)
  span.finish, span.status = milliseconds(ngx.now()), tonumber(var.status)
  span.name = name and cut(name(state))
  span.backend, span.upstream = state.backend and state.backend.label, cut(var.upstream_addr)
  enqueue(span)
end

return _M
