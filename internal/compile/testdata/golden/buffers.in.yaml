ingresses:
- {name: sizes, annotations: {proxy-body-size: 50MB, proxy-buffer-size: 8k, client-body-buffer-size: 1M}}
- {name: buffered, annotations: {proxy-buffering: "on", proxy-buffers-number: "16", proxy-busy-buffers-size: 16k, proxy-max-temp-file-size: "0"}}
- {name: streamed, annotations: {proxy-request-buffering: "off", proxy-body-size: 10m}}
- {name: greedy, annotations: {proxy-buffering: "on", proxy-buffer-size: 1g, proxy-buffers-number: "1000"}}
- {name: bad, annotations: {proxy-body-size: ten, proxy-buffering: maybe, proxy-buffers-number: "8"}}
