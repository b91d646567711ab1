flags: [--default-backend-service=shop/errors]
config: {custom-http-errors: "503", disable-proxy-intercept-errors: "true"}
ingresses:
- {name: inherits, annotations: {default-backend: next}}
- {name: own-codes, annotations: {custom-http-errors: "404"}}
