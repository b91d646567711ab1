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
  - shop-leader
  resources:
  - leases
  verbs:
  - get
  - update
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
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: edge
    app.kubernetes.io/name: ingress-nginx
  name: edge-ingress-nginx-controller
  namespace: ingress
spec:
  advanced:
    restoreToOriginalReplicaCount: false
  cooldownPeriod: 300
  maxReplicaCount: 11
  minReplicaCount: 2
  pollingInterval: 30
  scaleTargetRef:
    name: edge-ingress-nginx-controller
  triggers:
  - metadata:
      value: "60"
    metricType: Utilization
    type: cpu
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
  - appProtocol: https
    name: https
    port: 443
    protocol: TCP
    targetPort: https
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
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: edge
    app.kubernetes.io/name: ingress-nginx
  name: edge-ingress-nginx-controller
  namespace: ingress
spec:
  minReadySeconds: 0
  revisionHistoryLimit: 10
  selector:
    matchLabels:
      app.kubernetes.io/component: controller
      app.kubernetes.io/instance: edge
      app.kubernetes.io/name: ingress-nginx
  template:
    metadata:
      labels:
        app.kubernetes.io/component: controller
        app.kubernetes.io/instance: edge
        app.kubernetes.io/name: ingress-nginx
    spec:
      automountServiceAccountToken: true
      containers:
      - args:
        - --configmap=$(POD_NAMESPACE)/edge-ingress-nginx-controller
        - --controller-class=k8s.io/ingress-nginx
        - --election-id=shop-leader
        - --ingress-class=nginx
        - --publish-service=$(POD_NAMESPACE)/edge-ingress-nginx-controller
        - --shutdown-grace-period=10
        - --update-status=false
        - --watch-namespace=$(POD_NAMESPACE)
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
        - mountPath: /tmp
          name: genkan-runtime
          readOnly: false
      dnsPolicy: ClusterFirst
      nodeSelector:
        kubernetes.io/os: linux
      serviceAccountName: edge-ingress-nginx
      terminationGracePeriodSeconds: 300
      volumes:
      - emptyDir: {}
        name: genkan-runtime
