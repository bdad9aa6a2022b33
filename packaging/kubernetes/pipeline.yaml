# A StatefulSet, because each pod owns a WAL, and its host name is its name as a writer.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: pipeline
spec:
  serviceName: pipeline-pods
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: pipeline
  template:
    metadata:
      labels:
        app.kubernetes.io/name: pipeline
    spec:
      # Above the preStop sleep plus shutdown_timeout, which is 25s by default.
      terminationGracePeriodSeconds: 50
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: pipeline
          image: pipeline
          env:
            - name: PIPELINE_ADMIN_TOKEN
              valueFrom:
                secretKeyRef:
                  name: pipeline
                  key: admin-token
          ports:
            - { name: beats, containerPort: 5044 }
            - { name: http, containerPort: 8080 }
            - { name: admin, containerPort: 9600 }
          readinessProbe:
            httpGet: { path: /readyz, port: admin }
            periodSeconds: 5
          livenessProbe:
            httpGet: { path: /healthz, port: admin }
            timeoutSeconds: 5
          lifecycle:
            # Services go on sending connections for some seconds after a pod is told to stop.
            preStop:
              sleep: { seconds: 10 }
          resources:
            requests: { cpu: 500m, memory: 384Mi }
            limits: { memory: 384Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - { name: config, mountPath: /etc/pipeline, readOnly: true }
            - { name: data, mountPath: /var/lib/pipeline }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: config
          configMap:
            name: pipeline
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 8Gi # wal.max_size, dead letters and scratch files
---
apiVersion: v1
kind: Service
metadata:
  name: pipeline
spec:
  selector:
    app.kubernetes.io/name: pipeline
  ports:
    - { name: beats, port: 5044, targetPort: beats }
    - { name: http, port: 8080, targetPort: http }
---
# Names each pod, for Prometheus and for `pipeline status --admin`.
apiVersion: v1
kind: Service
metadata:
  name: pipeline-pods
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: pipeline
  ports:
    - { name: admin, port: 9600, targetPort: admin }
