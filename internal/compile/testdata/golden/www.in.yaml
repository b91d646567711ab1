certificates: {site: [www.a.test, a.test]}
ingresses:
- {name: a, hosts: [www.a.test], tls: [{hosts: [www.a.test], secretName: site}], annotations: {from-to-www-redirect: "true"}}
- {name: both, hosts: [b.test, www.b.test], annotations: {from-to-www-redirect: "true"}}
