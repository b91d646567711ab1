ingresses:
- {name: raw-rules, annotations: {enable-modsecurity: "true", modsecurity-snippet: SecRuleEngine On}}
- {name: mistyped, annotations: {enable-modsecurity: enabled}}
- {name: rules-alone, annotations: {enable-owasp-core-rules: "true"}}
- {name: traced, annotations: {enable-opentelemetry: "true", opentelemetry-operation-name: shop}}
