-- Makes a request ready to be sent again. balancer/attempts.lua counts the attempts, and waits between them.
local balancer = require("genkan.balancer")
local body = require("genkan.request.body")
local body_length = require("genkan.ffi.vars").body_length

---@type Filter
local _M = { name = "retry", order = { access = 48 }, main_only = true }

function _M.needs_location()
  return true
end

function _M.request(state)
  balancer.supervise(state)
  if state.policy.upstream.streamed and not state.explanation then
    local length = body_length()
    state.unrepeatable = not length or length > body.MAX_IN_MEMORY -- with no length, it may be a stream that waits for the answer
    if not state.unrepeatable and length > 0 then
      body.read(state)
    end
  end
end

return _M
