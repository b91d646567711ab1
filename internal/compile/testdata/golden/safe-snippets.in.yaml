config: {allow-safe-snippets: "true"}
ingresses:
- name: location
  annotations:
    configuration-snippet: |
      set $team shop;
      if ($http_x_old = "1") { return 410; }
      proxy_set_header X-Team $team;
      more_set_headers "X-Frame-Options: DENY";
- name: server
  annotations:
    server-snippet: |
      add_header X-Server 1;
      location = /robots.txt { return 200 "none"; }
      deny 10.0.0.7;
- {name: needs-raw, annotations: {configuration-snippet: "expires 1h;\nsub_filter a b;"}}
- {name: syntax, annotations: {configuration-snippet: "return 200"}}
- {name: stream, annotations: {stream-snippet: "server { listen 9000; }"}}
