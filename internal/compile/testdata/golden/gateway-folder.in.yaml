# Files may name the chart's classes without holding them.
folder: true
gatewayAPI:
  - {kind: Gateway, name: shared, spec: {gatewayClassName: genkan, listeners: [{name: http, port: 80, protocol: HTTP, hostname: a.test}]}}
  - {kind: Gateway, name: own, spec: {gatewayClassName: genkan-dedicated, listeners: [{name: http, port: 80, protocol: HTTP}]}}
