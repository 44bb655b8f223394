apiVersion: apps/v1
kind: Deployment
metadata:
  name: my-python-worker
  labels: {app.kubernetes.io/name: my-python-worker, app.kubernetes.io/component: worker}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: my-python-worker}
  template:
    metadata:
      labels: {app.kubernetes.io/name: my-python-worker, app.kubernetes.io/component: worker}
    spec:
      # Longer than the drain, which should outlast your longest task.
      terminationGracePeriodSeconds: 315
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: main
          image: my-python-worker:dev
          command: [python, -m, stepmesh, serve, "worker.py:worker"]
          envFrom:
            - configMapRef: {name: stepmesh-connection}
          env:
            - {name: STEPMESH_SLOTS, value: "16"}
            - {name: STEPMESH_DRAIN_TIMEOUT, value: 300s}
            - {name: STEPMESH_WORKER_LISTEN, value: "0.0.0.0:7424"}
            - {name: STEPMESH_TOKEN_FILE, value: /etc/stepmesh/token/token}
            - {name: HOME, value: /tmp}
          ports:
            - {name: health, containerPort: 7424}
          readinessProbe:
            grpc: {port: 7424}
            periodSeconds: 3
            timeoutSeconds: 3
          # The health check fails while the mesh is away, which a restart would not mend.
          livenessProbe:
            tcpSocket: {port: health}
            initialDelaySeconds: 60
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: token, mountPath: /etc/stepmesh/token, readOnly: true}
            - {name: tls, mountPath: /etc/stepmesh/tls, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: token, secret: {secretName: stepmesh-worker-token}}
        - {name: tls, secret: {secretName: stepmesh-client-tls}}
        - {name: tmp, emptyDir: {}}
