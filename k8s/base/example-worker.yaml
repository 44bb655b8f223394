# Serves the graph in k8s/example. Copy a folder of k8s/workers for a worker of your own.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: example-worker
  labels: {app.kubernetes.io/name: example-worker, app.kubernetes.io/component: worker}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: example-worker}
  template:
    metadata:
      labels: {app.kubernetes.io/name: example-worker, app.kubernetes.io/component: worker}
    spec:
      terminationGracePeriodSeconds: 75
      containers:
        - name: main
          image: stepmesh:dev
          command: [example]
          envFrom:
            - configMapRef: {name: stepmesh-connection}
          env:
            - {name: STEPMESH_SLOTS, value: "4"}
            - {name: STEPMESH_DRAIN_TIMEOUT, value: 60s}
            - {name: STEPMESH_WORKER_LISTEN, value: "0.0.0.0:7424"}
            - {name: STEPMESH_TOKEN_FILE, value: /etc/stepmesh/token/token}
            - name: NATS_PASSWORD
              valueFrom: {secretKeyRef: {name: stepmesh-nats, key: worker-password}}
            - {name: STEPMESH_NATS, value: "nats://worker:$(NATS_PASSWORD)@nats:4222"}
          ports:
            - {name: health, containerPort: 7424}
          readinessProbe:
            grpc: {port: 7424}
            periodSeconds: 3
            timeoutSeconds: 3
          # The health check fails while the mesh is away, which a restart would not mend.
          livenessProbe:
            tcpSocket: {port: health}
            initialDelaySeconds: 5
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: 50m, memory: 64Mi}
            limits: {memory: 512Mi}
          volumeMounts:
            - {name: token, mountPath: /etc/stepmesh/token, readOnly: true}
      volumes:
        - {name: token, secret: {secretName: stepmesh-worker-token}}
