# The agent on every node. Name your image and destinations below, and from the root of the checkout:
#   kubectl create secret generic pipeline --from-literal=admin-token="$(openssl rand -hex 24)"
#   kubectl create configmap pipeline-agent --from-file=pipelines.toml=examples/node-agent.toml
#   kubectl apply -f packaging/kubernetes/daemonset.yaml
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: pipeline-agent
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: pipeline-agent
  updateStrategy:
    # The old pod must end first, since a node's data directory has one owner at a time.
    rollingUpdate: { maxSurge: 0, maxUnavailable: 10% }
  template:
    metadata:
      labels:
        app.kubernetes.io/name: pipeline-agent
    spec:
      serviceAccountName: pipeline-agent
      automountServiceAccountToken: false
      enableServiceLinks: false
      priorityClassName: system-node-critical
      # Above shutdown_timeout, which is 25s by default.
      terminationGracePeriodSeconds: 40
      tolerations:
        - operator: Exists
      securityContext:
        # Container logs belong to root. Being their owner is enough, so it has no capabilities.
        runAsUser: 0
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: pipeline
          image: your-registry/pipeline:latest
          env:
            - { name: AGGREGATOR_URL, value: "http://pipeline:8080" }
            - { name: LOKI_URL, value: "http://loki:3100" }
            - { name: S3_BUCKET, value: logs }
            - { name: AWS_REGION, value: us-east-1 }
            - { name: DATA_DIR, value: /var/lib/pipeline }
            - { name: ADMIN_LISTEN, value: ":9600" }
            - name: NODE_NAME
              valueFrom:
                fieldRef: { fieldPath: spec.nodeName }
            - name: PIPELINE_ADMIN_TOKEN
              valueFrom:
                secretKeyRef: { name: pipeline, key: admin-token }
          ports:
            - { name: admin, containerPort: 9600 }
          readinessProbe:
            httpGet: { path: /readyz, port: admin }
            periodSeconds: 5
          livenessProbe:
            httpGet: { path: /healthz, port: admin }
            timeoutSeconds: 5
          resources:
            requests: { cpu: 100m, memory: 192Mi }
            limits: { memory: 192Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - { name: config, mountPath: /etc/pipeline, readOnly: true }
            - { name: logs, mountPath: /var/log/pods, readOnly: true }
            - { name: data, mountPath: /var/lib/pipeline }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: config
          configMap: { name: pipeline-agent }
        - name: logs
          hostPath: { path: /var/log/pods, type: Directory }
        # On the node, so that the positions and the WAL outlive the pod.
        - name: data
          hostPath: { path: /var/lib/pipeline-agent, type: DirectoryOrCreate }
        - name: tmp
          emptyDir: {}
---
# It needs nothing of the Kubernetes API. Bind your role for the bucket to it.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: pipeline-agent
