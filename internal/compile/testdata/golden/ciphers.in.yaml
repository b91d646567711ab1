ingresses:
- {name: order, hosts: [a.test], annotations: {ssl-prefer-server-ciphers: "false"}}
- {name: list, hosts: [a.test], paths: [Prefix /b app], annotations: {ssl-ciphers: "HIGH:!aNULL"}}
- {name: late, hosts: [a.test], paths: [Prefix /c app], annotations: {ssl-ciphers: ALL}}
- {name: bad, annotations: {ssl-ciphers: "HIGH;"}}
