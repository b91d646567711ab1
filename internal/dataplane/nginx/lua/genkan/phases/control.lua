-- The control endpoint, on a Unix socket that only Genkan's user can open. docs/control.md describes it.
local address = require("genkan.net.address")
local boot = require("genkan.boot")
local cjson = require("cjson.safe")
local excess = require("genkan.quotas.excess")
local explain = require("genkan.phases.explain")
local parts = require("genkan.store.parts")
local store = require("genkan.store")
local tls = require("genkan.tls")

local KINDS = { backends = true, hosts = true, certificates = true, settings = true, values = true, parts = true }

local _M = {}

local function encode(value)
  return (cjson.encode(value):gsub("\\(.)", { ["/"] = "/" }):gsub('"endpoints":{}', '"endpoints":[]'))
end

local function read_body()
  ngx.req.read_body()
  return ngx.req.get_body_data() or ""
end

-- The model marks keys and password hashes by their type, so no field's name matters here.
local function redact(value)
  for name, inner in pairs(value) do
    if type(inner) == "table" then
      value[name] = type(inner.confidential) == "string" and "[redacted]" or redact(inner)
    end
  end
  return value
end

local function listed(kind, name)
  if kind == "hosts" then
    local host = parts.whole_host(name)
    return host and encode(redact(host))
  end
  local text = store.text(kind, name)
  return text and (kind == "backends" and text or encode(redact(cjson.decode(text))))
end

local function list(kind)
  local wanted, texts = ngx.req.get_uri_args().name, {}
  for _, name in ipairs(type(wanted) == "string" and { wanted } or store.names(kind)) do
    texts[#texts + 1] = listed(kind, name)
  end
  return 200, "[" .. table.concat(texts, ",\n") .. "]"
end

local function is_list(value)
  return type(value) == "table" and (value[1] ~= nil or next(value) == nil)
end

local function check_endpoints(endpoints)
  if not is_list(endpoints) then
    return "must be a list"
  end
  for _, endpoint in ipairs(endpoints) do
    local port = type(endpoint) == "table" and tonumber(endpoint.port)
    if not port or port < 1 or port > 65535 or port % 1 ~= 0
      or type(endpoint.address) ~= "string" or not address.parse(endpoint.address) then
      return 'must each have an IP address and a port, as in {"address":"10.0.0.1","port":80}'
    end
    endpoint.port = port
    if endpoint.pod ~= nil and (type(endpoint.pod) ~= "string" or #endpoint.pod > 253 or endpoint.pod:find("[^%w.-]")) then
      return "may have as pod only a name of letters, digits, dots and dashes"
    end
  end
end

local function check(kind, entry)
  if type(entry) ~= "table" or type(entry.name) ~= "string" or entry.name == "" then
    return 'each entry must be an object with a "name"'
  end
  local external = entry.external
  if kind ~= "backends" then
    return nil
  elseif external and (type(external) ~= "table" or type(external.address) ~= "string" or not tonumber(external.port)) then
    return entry.name .. ": external must have an address and a port"
  end
  local problem = check_endpoints(entry.endpoints or {}) or check_endpoints(entry.draining or {})
  return problem and entry.name .. ": endpoints " .. problem
end

local function write(kind, changes)
  if not store.write(kind, changes) then
    return 507, "the shared dict is full"
  end
  return 204
end

-- The controller numbers its pushes. One that it gave up on must not undo a later one.
local function is_outdated()
  local dict, sequence = ngx.shared.genkan, tonumber(ngx.var.arg_sequence)
  if sequence and sequence < (dict:get("sequence") or 0) then
    return true
  elseif sequence then
    dict:safe_set("sequence", sequence)
  end
end

-- The body has an entry on each line. Nothing is written unless all of them are whole.
local function patch(kind)
  local changes = {}
  for line in read_body():gmatch("[^\n]+") do
    local entry, err = cjson.decode(line)
    err = err or check(kind, entry)
    if err then
      return 400, "line " .. #changes + 1 .. ": " .. err
    end
    changes[#changes + 1] = { name = entry.name, text = not entry.deleted and line or nil }
  end
  if is_outdated() then
    return 409, "a later push has been written already"
  end
  return write(kind, changes)
end

local function replace(kind)
  local entries, err = cjson.decode(read_body())
  if not is_list(entries) then
    return 400, "the body must be a JSON list" .. (err and ": " .. err or "")
  end
  local changes, kept = {}, {}
  for i, entry in ipairs(entries) do
    err = check(kind, entry)
    if err then
      return 400, err
    end
    changes[i], kept[entry.name] = { name = entry.name, text = encode(entry) }, true
  end
  for _, name in ipairs(store.names(kind)) do
    if not kept[name] then
      changes[#changes + 1] = { name = name }
    end
  end
  return write(kind, changes)
end

local function status()
  local capacity, free = store.space()
  return 200, encode({ generation = boot.generation, capacity = capacity, free = free })
end

local function dicts()
  local all = {}
  for name, dict in pairs(ngx.shared) do
    all[name] = { capacity = dict:capacity(), free = dict:free_space() }
  end
  return 200, encode(all)
end

-- Answers each regex or cipher list with what is wrong with it, or "".
local function validate()
  local results = {}
  for i, subject in ipairs(cjson.decode(read_body())) do
    local _, err
    if subject.Kind == "regex" then
      _, _, err = ngx.re.find("", subject.Text)
      err = err and (err:match('failed: (.-) in "') or err)
    else
      err = not tls.knows_ciphers(subject.Text) and "no cipher matches"
    end
    results[i] = err or ""
  end
  return 200, encode(results)
end

local function route()
  if ngx.var.http_x_genkan_explain then
    local report, err = explain.run()
    return report and 200 or 400, report and encode(redact(report)) or err
  end
  local method, path = ngx.req.get_method(), ngx.var.uri
  local kind = path:match("^/configuration/(%l+)$")
  if KINDS[kind] then
    -- A listing lacks the keys and hashes, so only backends can be posted back whole.
    local action = ({ GET = list, PATCH = patch, POST = kind == "backends" and replace })[method]
    if not action then
      return 405, method .. " is not allowed here"
    end
    return action(kind)
  elseif path == "/status" then
    return status()
  elseif path == "/dicts" then
    return dicts()
  elseif path == "/excess" then
    return 200, encode(excess.counts())
  elseif path == "/judge" and method == "POST" then
    return validate()
  end
  return 404, "no such endpoint; try /configuration/backends"
end

--- The content phase of the control server.
function _M.serve()
  local code, body = route()
  ngx.status = code
  if body then
    ngx.header["Content-Type"] = code < 400 and "application/json" or "text/plain"
    ngx.header["Content-Length"] = #body + 1
    return ngx.say(body)
  end
end

return _M
