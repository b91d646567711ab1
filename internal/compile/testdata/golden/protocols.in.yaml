configMaps: {params: {SCRIPT_FILENAME: /srv$fastcgi_script_name}, lower: {script: x}}
ingresses:
- {name: https, annotations: {backend-protocol: https}}
- {name: grpcs, annotations: {backend-protocol: GRPCS, proxy-body-size: "0"}}
- {name: old, annotations: {backend-protocol: AUTO_HTTP, proxy-http-version: "1.0"}}
- {name: ajp, annotations: {backend-protocol: AJP}}
- {name: php, annotations: {backend-protocol: FCGI, fastcgi-index: index.php, fastcgi-params-configmap: params}}
- {name: bad-param, annotations: {backend-protocol: FCGI, fastcgi-params-configmap: lower}}
