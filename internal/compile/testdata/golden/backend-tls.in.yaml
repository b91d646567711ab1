certificates: {client: [client.test]}
ingresses:
- name: verified
  annotations: {backend-protocol: HTTPS, proxy-ssl-secret: shop/client, proxy-ssl-verify: "on", proxy-ssl-name: inner.test, proxy-ssl-server-name: "on"}
- {name: heir, hosts: [verified.test], paths: [Prefix /heir api], annotations: {backend-protocol: HTTPS}}
- {name: blog/stranger, hosts: [verified.test], paths: [Prefix /stranger api], annotations: {backend-protocol: HTTPS}}
- {name: no-ca, annotations: {backend-protocol: HTTPS, proxy-ssl-verify: "on"}}
- {name: ciphers, annotations: {backend-protocol: HTTPS, proxy-ssl-ciphers: "HIGH:!aNULL", proxy-ssl-protocols: TLSv1.3}}
- {name: bad-ciphers, annotations: {backend-protocol: HTTPS, proxy-ssl-ciphers: "HIGH:own-text"}}
- {name: no-name, annotations: {backend-protocol: HTTPS, proxy-ssl-server-name: "on"}}
