-- Loads every other file of this folder as a filter. A filter says in its own file when it runs,
-- so adding one changes no other. To see the whole order: grep 'order =' *.lua
local boot = require("genkan.boot")

--- A filter's place in each stage that it runs in; lower numbers run first. The places follow
--- the order in which ingress-nginx's phases did the same work.
---@class FilterOrder
---@field host integer? `request` runs in the host's policy, before a route is chosen
---@field rewrite integer? `request` runs for a route, before any check of the client
---@field access integer? `request` runs for a route, after the rewrite stage
---@field response integer? `response` runs in the header filter

--- What `request` returns to answer the request itself: a status, and perhaps a Location or a body.
---@alias Step fun(state: State, config: any): (integer|string)?, string?, string?

---@class Filter
---@field name string the policy's field with its configuration
---@field order FilterOrder
---@field prepare (fun(config: any, policy: table): any)? runs once for all equal policies, or for each that it asks for `source`;
--- it must not keep the policy to read that later
---@field request Step?
---@field response (fun(state: State, config: any))?
---@field always boolean? runs even without configuration
---@field main_only boolean? does not run for a subrequest
---@field needs_location (fun(config: any): boolean)? whether it needs what the entry location lacks, such as error pages
---@field defers (fun(config: any): boolean)? whether `request` leaves work for the end of the request, and so needs the log phase
---@field guards_snippet boolean? in the host's policy, also runs before a raw server-snippet
---@field skips_snippet (fun(config: any): boolean)? whether `request` will answer, so that the route's raw snippet must not run
---@field on_sign_in boolean? `response` also runs for the redirect of auth-signin
---@field side_effects boolean? counts or calls something, so `explain` names it and does not run it
---@field begins_shaping boolean? it and the filters after it only shape what the backend gets, so `replay` stops here
---@field explain (fun(state: State): string[])? the names that `explain` lists for `response`, in place of the filter's

--- The filters of each stage, in order.
---@type table<string, Filter[]>
local stages = { host = {}, rewrite = {}, access = {}, response = {} }

local function add(file, filter, stage, place)
  local list = assert(stages[stage], ("the filter %s names the unknown stage %s"):format(file, stage))
  assert(filter[stage == "response" and "response" or "request"], ("the filter %s has no function for the stage %s"):format(file, stage))
  local at = 1
  while list[at] and list[at].order[stage] <= place do
    assert(list[at].order[stage] ~= place, ("the filters %s and %s have one place in the stage %s"):format(file, list[at].name, stage))
    at = at + 1
  end
  table.insert(list, at, filter)
end

for _, file in ipairs(boot.filters) do
  local filter = require("genkan.filters." .. file)
  assert(next(filter.order or {}), ("the filter %s has no order, and so would never run"):format(file))
  for stage, place in pairs(filter.order) do
    add(file, filter, stage, place)
  end
end

return stages
