# For a warehouse on PostgreSQL or Snowflake. Build and push the image of the repository's Dockerfile, and then:
#
#   kubectl create configmap chronoform-project --from-file=PROJECT_DIRECTORY
#   kubectl create secret generic chronoform --from-literal=CHRONOFORM_VAR_shop_url=postgres://...
apiVersion: apps/v1
kind: Deployment
metadata:
  name: chronoform
spec:
  # A second one would only take turns with the first.
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app: chronoform
  template:
    metadata:
      labels:
        app: chronoform
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      terminationGracePeriodSeconds: 60
      automountServiceAccountToken: false
      containers:
        - name: chronoform
          image: registry.example.com/chronoform:latest
          args: ["apply", "-watch", "-interval", "5s", "-listen", ":9464", "-json"]
          envFrom:
            - secretRef:
                name: chronoform
          ports:
            - name: metrics
              containerPort: 9464
          # /healthz fails while any table does, which a restart would not mend.
          readinessProbe:
            httpGet: { path: /healthz, port: metrics }
          livenessProbe:
            httpGet: { path: /metrics, port: metrics }
            periodSeconds: 30
            timeoutSeconds: 10
          resources:
            requests: { cpu: 250m, memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: ["ALL"] }
          volumeMounts:
            - { name: project, mountPath: /project, readOnly: true }
            # Changes wait here on their way to the warehouse.
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: project
          configMap: { name: chronoform-project }
        - name: tmp
          emptyDir: {}
