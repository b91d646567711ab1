certificates: {ca: [ca.test]}
secrets: {empty: {ca.crt: none}}
ingresses:
- name: required
  annotations: {auth-tls-secret: shop/ca, auth-tls-match-cn: "CN=(ann|bob)", auth-tls-error-page: "https://help.test/", auth-tls-pass-certificate-to-upstream: "true"}
- {name: optional, hosts: [mixed.test], annotations: {auth-tls-secret: ca, auth-tls-verify-client: optional}}
- {name: stricter, hosts: [mixed.test], paths: [Prefix /admin api], annotations: {auth-tls-secret: ca, force-ssl-redirect: "true"}}
- {name: missing, annotations: {auth-tls-secret: absent}}
- {name: no-ca, annotations: {auth-tls-secret: empty}}
- {name: bad-regex, annotations: {auth-tls-secret: ca, auth-tls-match-cn: "CN=("}}
- {name: no-secret, annotations: {auth-tls-verify-client: "on"}}
