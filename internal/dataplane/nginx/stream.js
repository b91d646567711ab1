// Chooses where a TCP, UDP or passed-through TLS connection goes. Debian's NGINX has no
// Lua for streams, so the controller writes each port's and each host's backend to a
// file: its name on the first line, then a target on each line.
import crypto from "crypto";
import fs from "fs";

function read(s, name) {
    try {
        return fs.readFileSync(s.variables.genkan_targets + "/" + name, "utf8").split("\n");
    } catch (e) {
        return [];
    }
}

function byName(s) {
    const name = s.variables.ssl_preread_server_name;
    return name ? read(s, crypto.createHash("sha256").update(name.toLowerCase()).digest("hex")) : [];
}

function lines(s) {
    return s.variables.ssl_preread_server_name ? byName(s) : read(s, s.variables.server_port + "." + s.variables.protocol.toLowerCase());
}

function target(s) {
    const targets = lines(s).slice(1);
    return targets[Math.floor(Math.random() * targets.length)] || "";
}

function label(s) {
    return lines(s)[0] || "-";
}

function passthrough(s) {
    return byName(s).length ? "1" : "";
}

export default { target, label, passthrough };
