apiVersion: apps/v1
kind: Deployment
metadata:
  name: onceward-webhook
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: &labels {app.kubernetes.io/name: onceward, app.kubernetes.io/component: webhook}
  template:
    metadata:
      labels: *labels
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9464", prometheus.io/path: /metrics}
    spec:
      terminationGracePeriodSeconds: 35
      automountServiceAccountToken: false
      enableServiceLinks: false  # their variables would begin like Onceward's settings
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: *labels}
      containers:
        - name: onceward
          image: onceward
          # The metrics need no key, so they have a port that the Service does not lead to.
          args: [serve, --host, 0.0.0.0, --role, webhook, --metrics-port, "9464"]
          ports:
            - {name: http, containerPort: 5678}
            - {name: metrics, containerPort: 9464}
          envFrom:
            - configMapRef: {name: onceward}
          env:
            - name: ONCEWARD_DATABASE_URL
              valueFrom: {secretKeyRef: {name: onceward, key: database-url}}
            - name: ONCEWARD_ENCRYPTION_KEY
              valueFrom: {secretKeyRef: {name: onceward, key: encryption-key}}
            - name: ONCEWARD_API_KEY
              valueFrom: {secretKeyRef: {name: onceward, key: api-key}}
            # Calls still arrive until every proxy has heard that the pod is going.
            - {name: ONCEWARD_DRAIN_SECONDS, value: "5"}
          # Five minutes, for a migration.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /healthz/readiness, port: http}
            periodSeconds: 2
            timeoutSeconds: 3
          # It does not ask the database, whose outage no restart would mend.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: onceward-webhook
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: onceward, app.kubernetes.io/component: webhook}
---
apiVersion: v1
kind: Service
metadata:
  name: onceward
spec:
  selector: {app.kubernetes.io/name: onceward, app.kubernetes.io/component: webhook}
  ports:
    - {name: http, port: 80, targetPort: http}
