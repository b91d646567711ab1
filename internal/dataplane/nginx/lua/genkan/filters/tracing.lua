-- Gives a request a span, and passes its W3C trace context on to whatever is called for it.
local random_hex = require("genkan.ffi.random").id
local request = require("genkan.request")
local spans = require("genkan.metrics.spans")
local template = require("genkan.request.template")

local set_header = ngx.req.set_header
local var = ngx.var

local TRACEPARENT = "^([0-9a-f][0-9a-f])%-([0-9a-f]+)%-([0-9a-f]+)%-([0-9a-f][0-9a-f])(.*)$"

---@class (partial) State
---@field traced boolean? set once the request has its trace context

---@type Filter
local _M = { name = "tracing", order = { rewrite = 20 }, side_effects = true, main_only = true }

function _M.prepare(config)
  config.name = template.text(config.name)
  return config
end

function _M.needs_location(config)
  return config.export -- for the log phase
end

local function is_id(text, length)
  return #text == length and text:find("[^0]")
end

-- Returns the client's trace, its span and whether that is recorded; or nothing, if the header is not valid.
local function incoming()
  local version, trace, parent, flags, rest = (var.http_traceparent or ""):match(TRACEPARENT)
  if version and version ~= "ff" and is_id(trace, 32) and is_id(parent, 16)
    and (rest == "" or version ~= "00" and rest:sub(1, 1) == "-") then
    return trace, parent, tonumber(flags, 16) % 2 == 1
  end
end

-- The ID decides, by the same bits as in the Go SDK, so every replica records the same traces.
local function within_ratio(trace, ratio)
  return tonumber(trace:sub(17, 29), 16) < ratio * 2 ^ 52
end

function _M.request(state, config)
  if state.traced then -- it has been routed before
    return
  end
  state.traced = true
  local trace, parent, sampled
  if config.continue then
    trace, parent, sampled = incoming()
  end
  if not trace then
    trace = random_hex()
    set_header("tracestate", nil)
  end
  if not (parent and config.followParent) then
    sampled = within_ratio(trace, config.ratio)
  end
  local id, tracestate = random_hex():sub(1, 16), parent and var.http_tracestate
  local traceparent = "00-" .. trace .. "-" .. id .. (sampled and "-01" or "-00")
  set_header("traceparent", traceparent)
  var.opentelemetry_trace_id, var.opentelemetry_span_id = trace, id
  var.opentelemetry_context_traceparent, var.opentelemetry_context_tracestate = traceparent, tracestate or ""
  if sampled and config.export then
    local span = spans.begin(state, { trace = trace, id = id, parent = parent, tracestate = tracestate })
    request.defer(state, function()
      spans.finish(state, span, config.name)
    end)
  end
end

return _M
