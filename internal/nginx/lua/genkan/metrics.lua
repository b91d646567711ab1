-- Counts requests in each worker.
local _M = {}

--- Starts the worker's reporting.
function _M.init_worker() end

--- Counts the current request.
function _M.count() end

return _M
