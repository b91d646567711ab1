gateway:
  enabled: true
  controllerName: example.com/edge
  ports: 21000-21099
  parameters:
    externalTrafficPolicy: Local
controller:
  networkPolicy:
    enabled: true
