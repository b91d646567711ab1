-- What nginx.conf calls. Every module is loaded here, in the master, because
-- workers may run as a user who cannot read the files.
require("genkan.traces").wrap_api()

local boot = require("genkan.boot")
local libc = require("genkan.ffi.libc")
local memory = require("genkan.phases.memory")
local store = require("genkan.store")

local _M = {}

--- Runs in the master, at the start and at each reload.
---@param dir string the runtime folder
function _M.init(dir)
  boot.load(dir .. "/boot.json")
  store.init("/proc/self/fd/4") -- the controller's file in memory
  require("ngx.re").opt("jit_stack_size", 1024 * 1024)
  require("jit.opt").start("maxtrace=8000", "maxrecord=16000", "maxirconst=4000", "maxsnap=2000", "maxmcode=16384", "maxside=200",
    "loopunroll=100") -- which also bounds the tail calls of a trace

  local replay = boot.replays and require("genkan.replay") -- first, as the others keep the request that it gives them
  local dispatch = require("genkan.phases.dispatch")
  local snippets = require("genkan.phases.snippets")
  local response = require("genkan.phases.response")
  _M.enter, _M.resume, _M.measure_body = dispatch.enter, dispatch.resume, dispatch.measure_body
  _M.access = dispatch.access
  _M.before_server_snippet, _M.after_server_snippet = snippets.before_server_snippet, snippets.after_server_snippet
  _M.confirm_location, _M.restore_headers, _M.take_back = snippets.confirm_location, snippets.restore_headers, snippets.take_back
  -- The names under which the first release's template calls them.
  _M.screen, _M.contest, _M.reclaim = _M.before_server_snippet, _M.after_server_snippet, _M.take_back
  _M.header_filter, _M.log = response.header_filter, response.log
  _M.balance = require("genkan.balancer").balance
  _M.error_page = require("genkan.phases.error_page").fetch
  _M.any_error_page = require("genkan.phases.error_page").fetch_any
  _M.mirror = require("genkan.phases.mirror").address
  _M.relay = require("genkan.phases.relay").enter
  _M.client_hello = require("genkan.tls").client_hello
  _M.certificate = require("genkan.tls").certificate
  _M.control = (replay or require("genkan.phases.control")).serve
  if require("genkan.http3").ON then
    require("genkan.http3").mend_api()
    require("genkan.http3.handover")
  end
  require("resty.string") -- for raw snippets

  collectgarbage()
end

--- Runs in each worker as it starts.
function _M.init_worker()
  -- A worker that outlived its master would hold the ports and never get another change.
  libc.quit_with_parent()
  math.randomseed(ngx.now() * 1000 + ngx.worker.pid() * 7919)
  require("genkan.quotas.counters").init_worker()
  require("genkan.routing.regex_cache").init_worker()
  store.init_worker()
  memory.init_worker()
  if require("genkan.http3").ON then
    require("genkan.http3.handover").init_worker()
  end
  if boot.counting then
    require("genkan.metrics").init_worker()
  end
end

return _M
