-- The probes of this folder. Before Genkan starts, a small NGINX of its own (templates/probe.tmpl) sends itself requests
-- and compares what each reach into its insides finds with what the public API says. probe.go says what a failure means.
--
-- A probe raises an error to fail. Each loads its module itself, so that one which cannot load fails no other.
local boot = require("genkan.boot")
local ssl = require("ngx.ssl")

local var = ngx.var

local WAIT_SECONDS = 10

local _M = {}

local function expect(what, got, want)
  if got ~= want then
    error(("%s is %q, not %q"):format(what, tostring(got):sub(1, 80), tostring(want)), 0)
  end
end

local function read_file(name)
  local file = assert(io.open(ngx.config.prefix() .. name))
  local text = file:read("*a")
  file:close()
  return text
end

local function await(what, condition)
  for _ = 1, WAIT_SECONDS * 1000 do
    if condition() then
      return
    end
    ngx.sleep(0.001)
  end
  error("timed out waiting until " .. what, 0)
end

-- What the server does for the request under way, by phase, and how that went.
local handlers, failure, ended

--- Runs the current probe's handler for a phase.
---@param phase string
function _M.on(phase)
  if handlers[phase] then
    local ok, err = pcall(handlers[phase])
    failure = failure or not ok and tostring(err)
  end
  ended = ended or phase == "log"
end

local function connect(name)
  local socket = ngx.socket.tcp()
  socket:settimeout(WAIT_SECONDS * 1000)
  assert(socket:connect("unix:" .. ngx.config.prefix() .. name))
  return socket
end

local function send(socket, path, rest)
  assert(socket:send("POST " .. path .. " HTTP/1.1\r\nHost: probe\r\nConnection: close\r\n" .. (rest or "\r\n")))
end

-- Runs a client against handlers, and raises what either has raised.
local function exchange(client, server)
  handlers, failure, ended = server, nil, false
  local ok, err = pcall(function()
    client()
    await("the request has ended", function() return ended end)
  end)
  if failure or not ok then
    error(failure or err, 0)
  end
end

local function finish(socket, path, rest)
  send(socket, path, rest)
  expect("the answer", socket:receive(), "HTTP/1.1 200 OK")
  socket:close()
end

local function request(path, server, rest)
  exchange(function() finish(connect("http.sock"), path, rest) end, server)
end

local probes = {}

function probes.ctx()
  local ctx = require("genkan.ffi.ctx")
  local held, number, key = setmetatable({}, { __mode = "v" }), nil, nil
  request("/redirect", {
    before_redirect = function()
      local first = { mark = "first" }
      ctx.push(function() return first end)
      held[1], number, key = ngx.ctx, ctx.number(), ctx.request_key()
      expect("the mark in ngx.ctx", ngx.ctx.mark, "first")
      ctx.push(function() return {} end)
      expect("the mark in a new ngx.ctx", ngx.ctx.mark, nil)
    end,
    content = function()
      if ngx.is_subrequest then
        return expect("whether a subrequest has its parent's key", ctx.request_key() == key, false)
      end
      collectgarbage()
      expect("whether the table has outlasted a redirect", held[1] ~= nil and ctx.find(number) == held[1], true)
      expect("the table after a redirect", ctx.find(ctx.number()), nil)
      expect("the request's key", ctx.request_key(), key)
      ngx.location.capture("/")
    end,
  })
  await("the table is freed", function()
    collectgarbage()
    return not held[1]
  end)
end

function probes.override()
  local vars = require("genkan.ffi.vars")
  request("/", { content = function()
    vars.override("remote_addr", "192.0.2.1")
    vars.override("scheme", "other")
    expect("$remote_addr and $scheme", var.genkan_client, "192.0.2.1 other")
    expect("ngx.var.remote_addr", var.remote_addr, "192.0.2.1")
  end })
end

function probes.crypt()
  local crypt = require("genkan.ffi.crypt")
  local hash = "{SSHA}" .. ngx.encode_base64(ngx.sha1_bin("right" .. "salt") .. "salt")
  expect("whether the right password matches", crypt.matches("right", hash), true)
  expect("whether a wrong password matches", crypt.matches("wrong", hash), false)
end

-- The server and the client have the same certificate. ca.pem holds its CA, and a list that revokes it.
function probes.openssl()
  local openssl = require("genkan.ffi.openssl")
  local pem, ca, cipher = read_file("probe.pem"), read_file("ca.pem"), "ECDHE-ECDSA-AES128-GCM-SHA256"
  expect("whether OpenSSL knows " .. cipher, openssl.knows_ciphers(cipher), true)
  expect("whether OpenSSL knows a made-up cipher", openssl.knows_ciphers("made-up"), false)
  local function client()
    local socket = connect("tls.sock")
    assert(socket:setclientcert(assert(ssl.parse_pem_cert(pem)), assert(ssl.parse_pem_priv_key(pem))))
    assert(socket:sslhandshake(false, "probe", false))
    finish(socket, "/")
  end
  for result, authority in pairs({ SUCCESS = { ca = ca }, ["FAILED:certificate revoked"] = { ca = ca, crl = ca } }) do
    exchange(client, {
      client_hello = function()
        openssl.set_session_context(result)
      end,
      certificate = function()
        expect("whether it asked for a certificate", openssl.ask_for_certificate({ authority = authority, depth = 1 }), true)
        expect("whether it set the ciphers", openssl.set_ciphers({ list = cipher, preferServer = true }), true)
      end,
      content = function()
        expect("the session's context", openssl.session_context(), result)
        expect("$ssl_client_verify", var.ssl_client_verify, result)
        expect("$ssl_cipher", var.ssl_cipher, cipher)
      end,
    })
  end
end

function probes.variables()
  local vars = require("genkan.ffi.vars")
  local apply_presets = vars.presets({
    { name = "genkan_a", value = "preset", test = "$host" },
    { name = "genkan_b", value = "sent", test = "$genkan_absent", otherwise = "$host" },
    { name = "genkan_c", value = "too late" },
  })
  for _, want in ipairs({ false, "preset probe part" }) do -- learning a variable's place evaluates it, so only the second request tells
    request("/", { content = function()
      vars.set_nocopy("genkan_c", "a part of it", 3, 4)
      apply_presets()
      expect("$host", vars.get("host"), var.host)
      expect("whether $http_host is set and $http_x_absent is not", vars.is_set("http_host") and not vars.is_set("http_x_absent"), true)
      return want and expect("$genkan_all", var.genkan_all, want)
    end })
  end
end

function probes.body_length()
  local vars = require("genkan.ffi.vars")
  for rest, want in pairs({ ["\r\n"] = 0, ["Content-Length: 2\r\n\r\nab"] = 2, ["Transfer-Encoding: chunked\r\n\r\n0\r\n\r\n"] = "nil" }) do
    request("/", { content = function()
      expect("the body's length", vars.body_length() or "nil", want)
    end }, rest)
  end
end

function probes.regex_cache()
  local regex = require("genkan.ffi.regex")
  assert(ngx.re.find("probe", "pro+be", "jo"))
  local cache = assert(regex.cache(), "ngx.re keeps its cache elsewhere")
  expect("the cache's newest key", cache:get_keys()[1], regex.key("pro+be", "jo"))
end

function probes.client_socket()
  local structs = require("genkan.ffi.structs")
  local asked
  exchange(function()
    local socket = connect("http.sock")
    send(socket, "/")
    await("the request has arrived", function() return asked end)
    socket:close()
  end, { content = function()
    asked = true
    expect("whether a client that waits has left", structs.client_has_left(), false)
    await("the client is seen to have left", structs.client_has_left)
  end })
end

function probes.request_times()
  local structs = require("genkan.ffi.structs")
  request("/proxy", {
    backend = function() -- so that the three times differ
      ngx.sleep(0.002)
      ngx.send_headers()
      ngx.flush(true)
      ngx.sleep(0.002)
    end,
    log = function()
      expect("the size and the times", table.concat({ structs.response() }, " "), table.concat({ structs.response_by_variables() }, " "))
    end,
  })
end

function probes.backend_socket()
  local proxying, structs = require("genkan.ffi.proxying"), require("genkan.ffi.structs")
  local noticed
  exchange(function()
    local socket = connect("http.sock")
    send(socket, "/proxy")
    await("the backend has lost its connection", function() return noticed end)
    socket:close()
  end, {
    backend = function()
      ngx.send_headers()
      ngx.flush(true)
      await("the connection is broken", structs.client_has_left)
      noticed = true
    end,
    header = function()
      expect("whether the connection was reset", proxying.reset_backend(proxying.request()), true)
    end,
  })
end

function probes.request_target()
  local proxying = require("genkan.ffi.proxying")
  request("/a?b", { content = function()
    expect("whether the target was found", proxying.set_target("/c%2Fd?e"), true)
    expect("$request_uri, $uri and $request_method", var.request_uri .. " " .. var.uri .. " " .. var.request_method, "/c%2Fd?e /a POST")
  end })
end

function probes.error_line()
  local error_line = require("genkan.ffi.error_line")
  local target = "/fail?" .. ("x"):rep(2000)
  exchange(function()
    local socket = connect("http.sock")
    send(socket, target, 'X-Request-ID: a"b\r\n\r\n')
    expect("the answer", socket:receive(), "HTTP/1.1 502 Bad Gateway")
    socket:close()
  end, {
    balancer = function()
      error_line.describe(error_line.route("first"), "first")
      error_line.describe(error_line.route("web"), "web-1", true)
    end,
    log = function()
      expect("whether $request is whole", var.genkan_request == "POST " .. target .. " HTTP/1.1", true)
    end,
  })
  local fields = read_file("fail.log"):match('http://[^"]*/fail%?x+(", .-), host: ')
  expect("what follows the URI", fields, [[", route: "web", pod: "web-1", request_id: "a\"b"]])
end

-- Lua speaks no QUIC, so this checks the structures on a connection of HTTP/1, which has the same.
function probes.quic()
  local quic = require("genkan.ffi.quic")
  local sockets = quic.sockets()
  expect("the number of QUIC sockets", #sockets, 1)
  for _, reads in ipairs({ false, true }) do
    quic.set_reading(sockets[1], reads)
    expect("whether NGINX reads the socket", sockets[1].listener.read.active == 1, reads)
  end
  expect("the number of its connections", #quic.connections(sockets[1]), 0)
  expect("whether NGINX can end one", pcall(function() return require("ffi").C.genkan_quic_end end), true)
  request("http://Authority/", { content = function()
    local connection = quic.current_connection()
    expect("the authority", quic.authority(), "Authority")
    expect("the connection's number", tonumber(connection.number), tonumber(var.connection))
    expect("its requests and its level for errors", tonumber(connection.requests) .. " " .. connection.log_error, "1 2")
    expect("whether it is QUIC", quic.is_current(), false)
    expect("whether its client has left", quic.client_has_left(), false)
    expect("whether it is among all connections", quic.connections({ fd = connection.fd })[1] == connection, true)
    quic.discard_body()
    ngx.req.read_body()
    expect("a discarded body", ngx.req.get_body_data(), nil)
  end }, "Content-Length: 2\r\n\r\nab")
end

--- Runs probes in order, prints a line for each, and ends the process. The line is "ok", or else what went wrong.
---@param names string separated by spaces
function _M.run(names)
  boot.failedProbes = {}
  assert(ngx.timer.at(0, function()
    for name in names:gmatch("%S+") do
      local ok, err = pcall(probes[name])
      io.stdout:write(ok and "ok" or (tostring(err):gsub("[^ -~]", "?")), "\n")
      io.stdout:flush()
    end
    os.exit(0)
  end))
end

return _M
