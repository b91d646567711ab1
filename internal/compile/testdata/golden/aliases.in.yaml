certificates: {site: [a.test, covered.test]}
ingresses:
- name: web
  hosts: [b.test, a.test]
  tls: [{hosts: [a.test], secretName: site}]
  annotations: {server-alias: "covered.test, taken.test, *.many.test, ~^x\\d+\\.test$, ~(broken"}
- {name: taken, paths: [Prefix / api]}
- {name: bad, annotations: {server-alias: "a/b"}}
