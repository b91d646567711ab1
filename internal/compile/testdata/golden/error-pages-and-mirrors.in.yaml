ingresses:
- {name: pages, annotations: {custom-http-errors: "503,404", default-backend: errors}}
- {name: no-service, annotations: {custom-http-errors: "404", disable-proxy-intercept-errors: "true"}}
- {name: bad-pages, annotations: {custom-http-errors: "200", default-backend: absent}}
- {name: tuned-pages, annotations: {custom-http-errors: "400,418,599", default-backend: errors, proxy-buffer-size: 16k, proxy-buffering: "on"}}
- {name: mirror, annotations: {mirror-target: "https://shadow.test$request_uri", mirror-host: other.test}}
- {name: bare-mirror, annotations: {mirror-target: "http://shadow.test", mirror-request-body: "off"}}
- {name: local-mirror, annotations: {mirror-target: "http://[::1]/"}}
