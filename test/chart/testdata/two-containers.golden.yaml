---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  labels:
    app.kubernetes.io/component: admission-webhook
    app.kubernetes.io/instance: edge
    app.kubernetes.io/name: ingress-nginx
  name: edge-ingress-nginx-admission
  namespace: ingress
spec:
  dnsNames:
  - edge-ingress-nginx-controller-admission
  - edge-ingress-nginx-controller-admission.ingress
  - edge-ingress-nginx-controller-admission.ingress.svc
  duration: 8760h0m0s
  issuerRef:
    name: edge-ingress-nginx-root-issuer
  secretName: edge-ingress-nginx-admission
  subject:
    organizations:
    - ingress-nginx-admission
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  labels:
    app.kubernetes.io/component: admission-webhook
    app.kubernetes.io/instance: edge
    app.kubernetes.io/name: ingress-nginx
  name: edge-ingress-nginx-root-cert
  namespace: ingress
spec:
  commonName: ca.webhook.ingress-nginx
  duration: 43800h0m0s
  isCA: true
  issuerRef:
    name: edge-ingress-nginx-self-signed-issuer
  secretName: edge-ingress-nginx-root-cert
  subject:
    organizations:
    - ingress-nginx
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: edge
    app.kubernetes.io/name: ingress-nginx
  name: edge-ingress-nginx
rules:
- apiGroups:
  - ""
  resources:
  - configmaps
  - secrets
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - services
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
  - patch
- apiGroups:
  - discovery.k8s.io
  resources:
  - endpointslices
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - networking.k8s.io
  resources:
  - ingresses
  - ingressclasses
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - networking.k8s.io
  resources:
  - ingresses/status
  verbs:
  - update
- apiGroups:
  - ""
  resources:
  - namespaces
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - nodes
  verbs:
  - get
- apiGroups:
  - ""
  resources:
  - endpoints
  - nodes
  - pods
  verbs:
  - list
  - watch
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: edge
    app.kubernetes.io/name: ingress-nginx
  name: edge-ingress-nginx
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: edge-ingress-nginx
subjects:
- kind: ServiceAccount
  name: edge-ingress-nginx
  namespace: ingress
---
apiVersion: v1
data: {}
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: edge
    app.kubernetes.io/name: ingress-nginx
  name: edge-ingress-nginx-controller
  namespace: ingress
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata:
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: edge
    app.kubernetes.io/name: ingress-nginx
  name: nginx
spec:
  controller: k8s.io/ingress-nginx
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  labels:
    app.kubernetes.io/component: admission-webhook
    app.kubernetes.io/instance: edge
    app.kubernetes.io/name: ingress-nginx
  name: edge-ingress-nginx-root-issuer
  namespace: ingress
spec:
  ca:
    secretName: edge-ingress-nginx-root-cert
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  labels:
    app.kubernetes.io/component: admission-webhook
    app.kubernetes.io/instance: edge
    app.kubernetes.io/name: ingress-nginx
  name: edge-ingress-nginx-self-signed-issuer
  namespace: ingress
spec:
  selfSigned: {}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: edge
    app.kubernetes.io/name: ingress-nginx
  name: edge-ingress-nginx-controller
  namespace: ingress
spec:
  egress:
  - {}
  ingress:
  - ports:
    - port: 80
      protocol: TCP
    - port: 443
      protocol: TCP
    - port: 443
      protocol: UDP
    - port: 8443
      protocol: TCP
  podSelector:
    matchLabels:
      app.kubernetes.io/component: controller
      app.kubernetes.io/instance: edge
      app.kubernetes.io/name: ingress-nginx
  policyTypes:
  - Ingress
  - Egress
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: edge
    app.kubernetes.io/name: ingress-nginx
  name: edge-ingress-nginx-controller
  namespace: ingress
spec:
  minAvailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/component: controller
      app.kubernetes.io/instance: edge
      app.kubernetes.io/name: ingress-nginx
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: edge
    app.kubernetes.io/name: ingress-nginx
  name: edge-ingress-nginx
  namespace: ingress
rules:
- apiGroups:
  - ""
  resources:
  - configmaps
  - secrets
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - services
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
  - patch
- apiGroups:
  - discovery.k8s.io
  resources:
  - endpointslices
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - networking.k8s.io
  resources:
  - ingresses
  - ingressclasses
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - networking.k8s.io
  resources:
  - ingresses/status
  verbs:
  - update
- apiGroups:
  - ""
  resources:
  - configmaps
  - secrets
  verbs:
  - get
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - edge-ingress-nginx-leader
  resources:
  - leases
  verbs:
  - get
  - update
- apiGroups:
  - ""
  resources:
  - endpoints
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - namespaces
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: edge
    app.kubernetes.io/name: ingress-nginx
  name: edge-ingress-nginx
  namespace: ingress
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: edge-ingress-nginx
subjects:
- kind: ServiceAccount
  name: edge-ingress-nginx
  namespace: ingress
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: edge
    app.kubernetes.io/name: ingress-nginx
  name: edge-ingress-nginx-controller
  namespace: ingress
spec:
  ipFamilies:
  - IPv4
  ipFamilyPolicy: SingleStack
  ports:
  - appProtocol: http
    name: http
    port: 80
    protocol: TCP
    targetPort: http
  - appProtocol: https
    name: https
    port: 443
    protocol: TCP
    targetPort: https
  - name: http3
    port: 443
    protocol: UDP
    targetPort: http3
  selector:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: edge
    app.kubernetes.io/name: ingress-nginx
  type: LoadBalancer
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: edge
    app.kubernetes.io/name: ingress-nginx
  name: edge-ingress-nginx-controller-admission
  namespace: ingress
spec:
  ports:
  - appProtocol: https
    name: https-webhook
    port: 443
    protocol: TCP
    targetPort: webhook
  selector:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: edge
    app.kubernetes.io/name: ingress-nginx
  type: ClusterIP
---
apiVersion: v1
automountServiceAccountToken: true
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: edge
    app.kubernetes.io/name: ingress-nginx
  name: edge-ingress-nginx
  namespace: ingress
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  annotations:
    cert-manager.io/inject-ca-from: ingress/edge-ingress-nginx-admission
    certmanager.k8s.io/inject-ca-from: ingress/edge-ingress-nginx-admission
  labels:
    app.kubernetes.io/component: admission-webhook
    app.kubernetes.io/instance: edge
    app.kubernetes.io/name: ingress-nginx
  name: edge-ingress-nginx-admission
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: edge-ingress-nginx-controller-admission
      namespace: ingress
      path: /networking/v1/ingresses
      port: 443
  failurePolicy: Fail
  matchPolicy: Equivalent
  name: validate.nginx.ingress.kubernetes.io
  rules:
  - apiGroups:
    - networking.k8s.io
    apiVersions:
    - v1
    operations:
    - CREATE
    - UPDATE
    resources:
    - ingresses
  sideEffects: None
---
apiVersion: apps/v1
kind: Deployment
metadata:
  annotations:
    genkan.io/http3-ports: "true"
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: edge
    app.kubernetes.io/name: ingress-nginx
  name: edge-ingress-nginx-controller
  namespace: ingress
spec:
  minReadySeconds: 0
  replicas: 2
  revisionHistoryLimit: 10
  selector:
    matchLabels:
      app.kubernetes.io/component: controller
      app.kubernetes.io/instance: edge
      app.kubernetes.io/name: ingress-nginx
  template:
    metadata:
      annotations:
        azure.workload.identity/skip-containers: controller
        eks.amazonaws.com/skip-containers: mesh,controller
        kubectl.kubernetes.io/default-container: controller
      labels:
        app.kubernetes.io/component: controller
        app.kubernetes.io/instance: edge
        app.kubernetes.io/name: ingress-nginx
    spec:
      automountServiceAccountToken: false
      containers:
      - args:
        - --configmap=$(POD_NAMESPACE)/edge-ingress-nginx-controller
        - --controller-class=k8s.io/ingress-nginx
        - --default-ssl-certificate=$(TEAM)/wildcard
        - --election-id=edge-ingress-nginx-leader
        - --enable-http3=true
        - --ingress-class=nginx
        - --publish-service=$(POD_NAMESPACE)/edge-ingress-nginx-controller
        - --role=proxy
        - --shutdown-grace-period=10
        - --template=/etc/genkan/template/nginx.tmpl
        - --validating-webhook=:8443
        - --validating-webhook-certificate=/usr/local/certificates/cert
        - --validating-webhook-key=/usr/local/certificates/key
        - --watcher-socket=/run/genkan/watcher.sock
        command:
        - /usr/local/bin/genkan
        env:
        - name: POD_NAME
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
        - name: POD_NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
        - name: GOGC
          value: "50"
        - name: TEAM
          value: edge
        image: ghcr.io/genkan-ingress/genkan:0.1.0
        imagePullPolicy: IfNotPresent
        livenessProbe:
          failureThreshold: 5
          httpGet:
            path: /livez
            port: 10254
          initialDelaySeconds: 10
          timeoutSeconds: 3
        name: controller
        ports:
        - containerPort: 80
          name: http
          protocol: TCP
        - containerPort: 443
          name: https
          protocol: TCP
        - containerPort: 443
          name: http3
          protocol: UDP
        readinessProbe:
          httpGet:
            path: /healthz
            port: 10254
          periodSeconds: 3
          timeoutSeconds: 3
        resources:
          requests:
            cpu: 100m
            memory: 90Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            add:
            - NET_BIND_SERVICE
            drop:
            - ALL
          readOnlyRootFilesystem: true
          runAsGroup: 82
          runAsNonRoot: true
          runAsUser: 101
          seccompProfile:
            type: RuntimeDefault
        volumeMounts:
        - mountPath: /var/log/audit
          name: logs
        - mountPath: /etc/genkan/template
          name: genkan-template
          readOnly: true
        - mountPath: /run/genkan
          name: genkan-socket
          readOnly: true
        - mountPath: /tmp
          name: genkan-runtime
          readOnly: false
      - args:
        - --configmap=$(POD_NAMESPACE)/edge-ingress-nginx-controller
        - --controller-class=k8s.io/ingress-nginx
        - --default-ssl-certificate=$(TEAM)/wildcard
        - --election-id=edge-ingress-nginx-leader
        - --enable-http3=true
        - --ingress-class=nginx
        - --publish-service=$(POD_NAMESPACE)/edge-ingress-nginx-controller
        - --role=watcher
        - --shutdown-grace-period=10
        - --template=/etc/genkan/template/nginx.tmpl
        - --validating-webhook=:8443
        - --validating-webhook-certificate=/usr/local/certificates/cert
        - --validating-webhook-key=/usr/local/certificates/key
        - --watcher-socket=/run/genkan/watcher.sock
        command:
        - /usr/local/bin/genkan
        env:
        - name: POD_NAME
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
        - name: POD_NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
        - name: GOGC
          value: "100"
        - name: TEAM
          value: edge
        image: ghcr.io/genkan-ingress/genkan:0.1.0
        imagePullPolicy: IfNotPresent
        name: watcher
        ports:
        - containerPort: 8443
          name: webhook
          protocol: TCP
        resources:
          requests:
            cpu: 50m
            memory: 64Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
          runAsGroup: 82
          runAsNonRoot: true
          runAsUser: 101
          seccompProfile:
            type: RuntimeDefault
        volumeMounts:
        - mountPath: /run/genkan
          name: genkan-socket
          readOnly: false
        - mountPath: /usr/local/certificates
          name: webhook-cert
          readOnly: true
        - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
          name: genkan-token
          readOnly: true
      dnsPolicy: ClusterFirst
      nodeSelector:
        kubernetes.io/os: linux
      serviceAccountName: edge-ingress-nginx
      terminationGracePeriodSeconds: 300
      volumes:
      - emptyDir: {}
        name: logs
      - configMap:
          items:
          - key: nginx.tmpl
            path: nginx.tmpl
          name: template
        name: genkan-template
      - emptyDir: {}
        name: genkan-socket
      - emptyDir: {}
        name: genkan-runtime
      - name: webhook-cert
        secret:
          items:
          - key: tls.crt
            path: cert
          - key: tls.key
            path: key
          secretName: edge-ingress-nginx-admission
      - name: genkan-token
        projected:
          sources:
          - serviceAccountToken:
              expirationSeconds: 3607
              path: token
          - configMap:
              items:
              - key: ca.crt
                path: ca.crt
              name: kube-root-ca.crt
          - downwardAPI:
              items:
              - fieldRef:
                  fieldPath: metadata.namespace
                path: namespace
