config: {global-rate-limit-redis-url: "redis://redis.ingress.svc:6379/0"}
ingresses:
- {name: all, annotations: {limit-rps: "10", limit-rpm: "120", limit-connections: "5", limit-burst-multiplier: "2", limit-whitelist: 10.0.0.0/8}}
- {name: none, annotations: {limit-rps: "-1", limit-connections: "0"}}
- {name: bad, annotations: {limit-rps: 10r/s}}
- {name: bandwidth, annotations: {limit-rate: "100", limit-rate-after: "1", proxy-buffering: "on"}}
- {name: unbuffered, annotations: {limit-rate: "100"}}
- {name: shared, annotations: {global-rate-limit: "100", global-rate-limit-window: 1m, genkan.io/global-rate-limit-key: $http_x_user}}
