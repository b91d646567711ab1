# The auth service's own host is under the global auth too. The forwarded headers make the forced redirect sound.
config:
  global-auth-url: https://auth.test/oauth2/auth
  global-auth-signin: https://auth.test/oauth2/start
  use-forwarded-headers: "true"
ingresses:
- {name: auth}
- {name: web, annotations: {force-ssl-redirect: "true"}}
- {name: own, annotations: {auth-url: "https://$host/check"}}
- {name: open, annotations: {enable-global-auth: "false"}}
