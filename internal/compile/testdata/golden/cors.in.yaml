ingresses:
- {name: defaults, annotations: {enable-cors: "true"}}
- name: listed
  annotations:
    enable-cors: "true"
    cors-allow-origin: "https://A.test, https://*.b.test:8443,\nnull, bare.test"
    cors-allow-methods: GET, PUT
    cors-allow-headers: X-Token
    cors-expose-headers: "*"
    cors-allow-credentials: "false"
    cors-max-age: "-1"
# As in ingress-nginx, these get the defaults.
- {name: variable, annotations: {enable-cors: "true", cors-allow-origin: $http_origin, cors-allow-headers: "*", cors-allow-methods: "*"}}
- {name: final-slash, annotations: {enable-cors: "true", cors-allow-origin: "https://a.test/"}}
