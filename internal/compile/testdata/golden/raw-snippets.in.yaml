config: {allow-snippet-annotations: "true", annotations-risk-level: Critical}
ingresses:
- {name: location, annotations: {configuration-snippet: "sub_filter a 'b c'; deny 10.0.0.7;"}}
- {name: server, hosts: ["*.wild.test"], annotations: {server-snippet: "location /files { root /srv; }"}}
- {name: shielded, hosts: [a.wild.test]}
- {name: stream, annotations: {stream-snippet: "server { listen 9000; }"}}
