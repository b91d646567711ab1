-- Counts each request in its worker. This runs for every request, so it has no loop
-- and builds no labels: the numbers go straight into cells.
local boot = require("genkan.boot")
local histogram = require("genkan.metrics.histogram")
local series = require("genkan.metrics.series")
local structs = require("genkan.ffi.structs")

local floor = math.floor
local observe = histogram.observe

local _M = {}

local function make(name)
  return boot.counting and histogram.new(boot.counting.histograms[name], boot.counting.nativeScale)
end

local request_time, connect_time, header_time, response_time = make("request_duration_seconds"),
  make("connect_duration_seconds"), make("header_duration_seconds"), make("response_duration_seconds")
local request_size, response_size, bytes_sent = make("request_size"), make("response_size"), make("bytes_sent")

--- Starts the worker's reporting.
function _M.init_worker()
  series.init_worker()
end

--- Counts the current request.
---@param state State
function _M.count(state)
  local own = series.find(state, ngx.req.get_method(), ngx.status)
  if not own then
    return
  end
  own.cells[0] = own.cells[0] + 1
  if request_time then
    observe(request_time, own, floor((ngx.now() - ngx.req.start_time()) * 1000 + 0.5))
  end
  if request_size then
    observe(request_size, own, tonumber(ngx.var.request_length))
  end
  local sent, connect, header, response = structs.response()
  if response_size then
    observe(response_size, own, sent)
  end
  if bytes_sent then
    observe(bytes_sent, own, sent)
  end
  if connect_time then
    observe(connect_time, own, connect)
  end
  if header_time then
    observe(header_time, own, header)
  end
  if response_time then
    observe(response_time, own, response)
  end
end

return _M
