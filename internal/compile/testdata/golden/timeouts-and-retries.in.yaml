ingresses:
- {name: timeouts, annotations: {proxy-read-timeout: "3600", proxy-send-timeout: 5m}}
- {name: bad, annotations: {proxy-read-timeout: soon, proxy-connect-timeout: "0", proxy-next-upstream: always, proxy-next-upstream-tries: "-1"}}
- {name: common, annotations: {proxy-next-upstream: http_503 timeout error, proxy-next-upstream-tries: "5"}}
- {name: rare, annotations: {proxy-next-upstream: error non_idempotent, proxy-next-upstream-timeout: "10"}}
- {name: no-retries, annotations: {proxy-next-upstream: "off"}}
