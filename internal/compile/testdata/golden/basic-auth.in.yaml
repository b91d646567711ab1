secrets:
  users: {auth: "# staff\nann:{PLAIN}one\nann:{PLAIN}two\nbob:clear\ncy:$6$rounds=999999$salt$hash\n"}
  map: {ann: "{PLAIN}one"}
  blog/users: {auth: "ann:{PLAIN}one"}
ingresses:
- name: file
  paths: [Prefix / app, Prefix /.well-known/acme-challenge api]
  annotations: {auth-type: basic, auth-secret: users, auth-realm: Staff only, satisfy: any, denylist-source-range: 10.0.0.7}
- {name: map, annotations: {auth-type: basic, auth-secret: map, auth-secret-type: auth-map}}
- {name: no-key, annotations: {auth-type: basic, auth-secret: map}}
- {name: no-secret, annotations: {auth-type: basic}}
- {name: no-type, annotations: {auth-secret: users}}
- {name: missing, annotations: {auth-type: basic, auth-secret: absent}}
- {name: other-namespace, annotations: {auth-type: basic, auth-secret: blog/users}}
- {name: digest, annotations: {auth-type: digest, auth-secret: users}}
