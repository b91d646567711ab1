-- Sorts whole numbers into a series' cells: see model.Counting.
local array = require("genkan.ffi.array")

local ceil, floor, log, min = math.ceil, math.floor, math.log, math.min

-- Values up to this find their cell in a table; the few above it, by a search.
local MAX_TABULATED = 65535
-- Native buckets are sparse, and numbered past all cells. Package metrics takes the numbers apart.
local NATIVE_STRIDE = 65536

local _M = {}

local function search(histogram, value)
  local bounds = histogram.bounds
  local low, high = 1, #bounds + 1
  while low < high do
    local middle = floor((low + high) / 2)
    if value <= bounds[middle] then
      high = middle
    else
      low = middle + 1
    end
  end
  return histogram.sum + low
end

--- Prepares a histogram in place.
---@param histogram table?
---@param native_scale number
---@return table?
function _M.new(histogram, native_scale)
  if not histogram then
    return nil
  end
  local bounds = histogram.bounds
  local past_all = math.max(bounds[#bounds] + 1, 0)
  histogram.top = min(past_all, MAX_TABULATED)
  histogram.searches_above = past_all > MAX_TABULATED and MAX_TABULATED or math.huge
  histogram.cell_of = array.uint16(histogram.top + 1)
  for value = 0, histogram.top do
    histogram.cell_of[value] = search(histogram, value)
  end
  histogram.native_scale = native_scale
  return histogram
end

local function observe_natively(histogram, buckets, value)
  local key = histogram.sum * NATIVE_STRIDE
  if value > 0 then
    key = key + NATIVE_STRIDE / 2 + ceil(log(value / histogram.perUnit, 2) * histogram.native_scale)
  end
  buckets[key] = (buckets[key] or 0) + 1
end

--- Adds a value to a series, unless it is negative.
---@param histogram table
---@param series Series
---@param value number
function _M.observe(histogram, series, value)
  if value < 0 then
    return
  end
  local cells, sum = series.cells, histogram.sum
  local cell = value > histogram.searches_above and search(histogram, value) or histogram.cell_of[min(value, histogram.top)]
  cells[sum], cells[cell] = cells[sum] + value, cells[cell] + 1
  if series.native then
    observe_natively(histogram, series.native, value)
  end
end

return _M
