config: {whitelist-source-range: 10.0.0.0/33}
ingresses: [{name: web}]
