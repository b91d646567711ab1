// Chooses where a TCP, UDP or TLS connection goes. Debian's NGINX has no Lua for streams, so
// the controller writes a file for each port and each host. The type routeFile in Go describes them.
import crypto from "crypto";
import fs from "fs";

const MAX_NAME_LENGTH = 253;

// Each connection has a copy of this module, and so keeps what was chosen for it.
let route, backend;

function read(s, file) {
    try {
        return JSON.parse(fs.readFileSync(s.variables.genkan_targets + "/" + file, "utf8"));
    } catch (e) {
        return undefined;
    }
}

function readHost(s, name) {
    return read(s, crypto.createHash("sha256").update(name).digest("hex"));
}

// A space would name the host of another listener.
function serverName(s) {
    const name = s.variables.ssl_preread_server_name || s.variables.ssl_server_name || "";
    return name.includes(" ") || name.length > MAX_NAME_LENGTH ? "" : name.toLowerCase().replace(/\.$/, "");
}

function onListener(s, listener, name) {
    let found = name && readHost(s, listener + " " + name);
    for (let dot = name.indexOf(".", 1); !found && dot > 0; dot = name.indexOf(".", dot + 1)) {
        found = readHost(s, listener + " *" + name.slice(dot));
    }
    return found || readHost(s, listener + " _");
}

// Behind a hop, the port that the client came to is in the PROXY header.
function search(s) {
    const name = serverName(s), port = s.variables.server_port || s.variables.proxy_protocol_server_port;
    if (name && port === (s.variables.genkan_https_port || port)) {
        return readHost(s, name) || readHost(s, "https " + name);
    }
    const found = read(s, port + "." + s.variables.protocol.toLowerCase());
    return found && found.listener ? onListener(s, found.listener, name) : found;
}

function find(s) {
    route = route || search(s) || {};
    return route;
}

function byWeight(backends) {
    let roll = Math.random() * backends.reduce((sum, one) => sum + one.weight, 0);
    return backends.find(one => (roll -= one.weight) < 0);
}

function choose(s) {
    backend = backend || byWeight(find(s).backends || []) || {};
    return backend;
}

// With no target, NGINX closes the connection. The route may have changed since the hop was chosen.
function target(s) {
    const terminates = find(s).mode === "terminate";
    const targets = terminates === Boolean(s.variables.ssl_protocol) && choose(s).targets || [];
    return targets[Math.floor(Math.random() * targets.length)] || "";
}

function label(s) {
    return choose(s).label || "-";
}

function passthrough(s) {
    return find(s).mode || "";
}

function certificate(s) {
    const name = serverName(s), byName = find(s).certificates || {};
    const key = [name, name.replace(/^[^.]+/, "*"), "_"].find(one => Object.prototype.hasOwnProperty.call(byName, one));
    return key ? s.variables.genkan_targets + "/" + byName[key] : "";
}

export default { target, label, passthrough, certificate };
