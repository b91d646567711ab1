# Alerts for Genkan, which must run with --enable-metrics. docs/metrics.md explains them.
# Where the scrape adds a namespace label of its own, the Ingress's arrives as exported_namespace.
groups:
  - name: genkan
    rules:
      - alert: GenkanNGINXDown
        expr: genkan_nginx_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: NGINX does not answer in {{ $labels.controller_pod }}.
          description: The pod's log says why it stopped or cannot start.

      # Only a pod with two containers has this metric. A working watcher is heard every second.
      - alert: GenkanWatcherStale
        expr: genkan_watcher_last_seen_seconds > 5
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: NGINX in {{ $labels.controller_pod }} has not heard from its watcher for {{ $value | humanizeDuration }}.
          description: It still serves, but with old routes and endpoints. The log of the pod's watcher container says why.

      - alert: GenkanReloadFailed
        expr: sum by (controller_class, cause) (increase(genkan_reloads_total{result="failure"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: NGINX refused a configuration; the cause is {{ $labels.cause }}.
          description: The last good one keeps serving. An Event on the ConfigMap, the Ingress or the pod names the fault.

      - alert: GenkanIngressRefused
        expr: max by (namespace, exported_namespace, ingress, reason) (genkan_ingress_refused) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Ingress {{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.ingress }} has closed routes ({{ $labels.reason }}).
          description: kubectl describe ingress shows the field and the fix.

      - alert: GenkanGatewayObjectRefused
        expr: max by (namespace, exported_namespace, kind, name, reason) (genkan_gateway_api_object_refused) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.kind }} {{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.name }} is closed, wholly or in part ({{ $labels.reason }}).'
          description: Its status and its Events show the field and the fix.

      # The next three are about routes too. Their series have the label kind.
      - alert: GenkanIngressWithoutBackend
        expr: max by (namespace, exported_namespace, kind, ingress, type) (nginx_ingress_controller_orphan_ingress) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: '{{ or $labels.kind "Ingress" }} {{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.ingress }} has a path with {{ $labels.type }}.'
          description: Create the Service, or see why its pods are not ready.

      - alert: GenkanServerErrors
        expr: |
          (sum by (namespace, exported_namespace, kind, ingress) (increase(nginx_ingress_controller_requests{ingress!="", status=~"5.."}[5m])) > 10)
            / sum by (namespace, exported_namespace, kind, ingress) (increase(nginx_ingress_controller_requests{ingress!=""}[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: '{{ or $labels.kind "Ingress" }} {{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.ingress }} answers {{ $value | humanizePercentage }} of its requests with 5xx.'
          description: $upstream_status in the access log tells the backend's errors from NGINX's.

      - alert: GenkanSlowBackend
        expr: |
          histogram_quantile(0.95, sum by (namespace, exported_namespace, kind, ingress, le) (
            rate(nginx_ingress_controller_header_duration_seconds_bucket{ingress!=""}[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The backends of {{ or $labels.kind "Ingress" }} {{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.ingress }} take over a second to answer 1 request in 20.
          description: This is the time until their header, so downloads and WebSockets do not count.

      - alert: GenkanCertificateExpiring
        expr: min by (namespace, exported_namespace, secret_name) (nginx_ingress_controller_ssl_expire_time_seconds) - time() < 14 * 24 * 3600
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The certificate in Secret {{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.secret_name }} has less than 14 days left.
          description: Renew it. Genkan serves the new one as soon as the Secret changes.

      # The dict of routes, genkan, grows by itself.
      - alert: GenkanSharedDictFull
        expr: genkan_shared_dict_used_bytes{dict!="genkan"} / genkan_shared_dict_capacity_bytes > 0.9
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The shared dict {{ $labels.dict }} in {{ $labels.controller_pod }} is over 90% full.
          description: A full dict forgets its oldest entries, such as a client's rate or an auth verdict.

      - alert: GenkanMetricsOverflow
        expr: sum by (controller_class) (increase(genkan_metric_overflow_requests_total[15m])) > 0
        for: 30m
        labels: {severity: info}
        annotations:
          summary: Some requests are counted under fewer labels than they have.
          description: Raise --max-metric-series, or set --report-status-classes or --metrics-per-host=false.
