configMaps: {extra: {X-Tenant: $namespace}}
ingresses:
- {name: sign-in, annotations: {auth-url: "https://$host/oauth2/auth", auth-signin: "https://$host/oauth2/start?rd=$escaped_request_uri", auth-response-headers: "X-User, X-Email"}}
- name: options
  annotations:
    auth-url: http://auth.shop.svc/check
    auth-method: POST
    auth-signin: https://login.test/start?app=1
    auth-signin-redirect-param: next
    auth-proxy-set-headers: extra
    auth-cache-key: $http_authorization
    auth-cache-duration: 200 10m, 401 5s
    auth-keepalive: "4"
    genkan.io/auth-pass-refusal: "true"
- {name: no-url, annotations: {auth-url: auth.shop.svc/check}}
- {name: local, annotations: {auth-url: "http://localhost:10246/"}}
- {name: framing, annotations: {auth-url: "http://auth.shop.svc/", auth-response-headers: Content-Length}}
