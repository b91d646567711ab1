certificates: {wild: ["*.wild.test"]}
ingresses:
- {name: wild, hosts: ["*.wild.test"], tls: [{hosts: ["*.wild.test"], secretName: wild}]}
- {name: below, hosts: [a.wild.test, a.b.wild.test]}
