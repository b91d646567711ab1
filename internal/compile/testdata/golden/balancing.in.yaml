ingresses:
- name: sticky
  annotations: {affinity: cookie, affinity-mode: persistent, session-cookie-name: route, session-cookie-max-age: "600", session-cookie-expires: "-1", session-cookie-samesite: lax, upstream-hash-by: $uri}
- {name: sticky-regex, paths: ["ImplementationSpecific /a.* app"], annotations: {affinity: cookie, use-regex: "true", session-cookie-name: "a;b"}}
- {name: hash, annotations: {upstream-hash-by: "${request_uri}-x", upstream-hash-by-subset: "true"}}
- {name: ewma, annotations: {load-balance: ewma, genkan.io/eject-after-failures: "3"}}
- {name: least, annotations: {genkan.io/least-connections: "true"}}
- {name: bad, annotations: {load-balance: ip_hash, affinity: "true"}}
