-- Tells of a namespace that wants more than its share of something: in the error log, and
-- in the metric genkan_over_share_total. docs/limits.md has each bound.
local dict = ngx.shared.genkan_counters

local LOG_SECONDS = 10

local EFFECTS = {
  auth_cache = "has most of the cache of auth answers, which is full; its oldest answers are dropped",
  connection_counts = "has too many counted requests under way; those under limit-connections are refused",
  limit_clients = "has most of the table of rate limits, which is full; its longest-idle clients are forgotten",
  mirrors = "has too many mirrored requests under way; further copies are not sent",
  regex_time = "has regexes that take too long; the request is refused",
  tls_pools = "has too many TLS identities; further ones keep no connections to their backends",
  tls_sockets = "has too many endpoints under BackendTLSPolicies; requests to further Services are refused",
  variables = "has variables that expand to more than 256 KiB; the request is refused",
  verdicts = "has most of the remembered tokens and sessions, which fill their memory; its own are checked again",
  waiting_requests = "has too many requests that wait for an auth service, a check of credentials, Redis or DNS; further ones are refused",
}

local _M = {}

local logged, log_again_at = {}, 0

--- Counts what had to give way.
---@param resource string a key of EFFECTS
---@param namespace string?
---@param count integer?
function _M.note(resource, namespace, count)
  dict:safe_add("over " .. resource, 0)
  dict:incr("over " .. resource, count or 1)
  if ngx.now() > log_again_at then
    logged, log_again_at = {}, ngx.now() + LOG_SECONDS
  end
  local line = ('the namespace "%s" %s'):format(namespace or "", EFFECTS[resource])
  if not logged[line] then
    logged[line] = true
    ngx.log(ngx.ERR, line)
  end
end

--- Returns the counts since NGINX started, by resource.
---@return table<string, integer>
function _M.counts()
  local counts = {}
  for resource in pairs(EFFECTS) do
    counts[resource] = dict:get("over " .. resource) or 0
  end
  return counts
end

return _M
