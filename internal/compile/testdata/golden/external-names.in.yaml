ingresses:
- {name: web, paths: ["Prefix /name far:443", Prefix /address address, Prefix /local local]}
manifests:
- {apiVersion: v1, kind: Service, metadata: {name: far}, spec: {type: ExternalName, externalName: far.example.com}}
- {apiVersion: v1, kind: Service, metadata: {name: address}, spec: {type: ExternalName, externalName: 192.0.2.7, ports: [{port: 80, targetPort: 8080}]}}
- {apiVersion: v1, kind: Service, metadata: {name: local}, spec: {type: ExternalName, externalName: localhost}}
