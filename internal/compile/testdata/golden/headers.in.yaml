config: {global-allowed-response-headers: X-Team}
configMaps: {team: {X-Team: $shop}, other: {X-Other: "1"}}
ingresses:
- {name: request, annotations: {upstream-vhost: $service_name.internal, connection-proxy-header: keep-alive, enable-access-log: "false"}}
- name: response
  annotations: {proxy-cookie-domain: .inner.test outer.test, proxy-cookie-path: '/ "/; Secure"', proxy-redirect-from: "~^http://inner(/.*)", proxy-redirect-to: "https://$host$1"}
- {name: custom, annotations: {custom-headers: shop/team}}
- {name: not-allowed, annotations: {custom-headers: other}}
- {name: bad, annotations: {upstream-vhost: $genkan_scratch, proxy-cookie-path: /one, proxy-redirect-from: "http://inner/"}}
