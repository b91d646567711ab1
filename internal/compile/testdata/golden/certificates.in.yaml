flags: [--default-ssl-certificate=ingress/default]
certificates: {named: [named.test], wild: ["*.wild.test"], ingress/default: [default.test]}
secrets: {garbage: {tls.crt: x, tls.key: x}}
ingresses:
- {name: named, tls: [{hosts: [named.test], secretName: named}]}
- {name: later, hosts: [named.test], paths: [Prefix /later api], tls: [{hosts: [named.test], secretName: wild}]}
- {name: unlisted, hosts: [a.wild.test], tls: [{secretName: wild}]}
- {name: wrong-name, tls: [{hosts: [wrong-name.test], secretName: named}]}
- {name: missing, tls: [{hosts: [missing.test], secretName: absent}]}
- {name: garbage, tls: [{hosts: [garbage.test], secretName: garbage}]}
- {name: no-secret, tls: [{hosts: [no-secret.test]}], annotations: {ssl-redirect: "false"}}
