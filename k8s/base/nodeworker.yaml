# The gateway, for Python and TypeScript workers. It uses their tokens, and has none of its own.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: nodeworker
  labels: {app.kubernetes.io/name: nodeworker, app.kubernetes.io/component: service}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: nodeworker}
  template:
    metadata:
      labels: {app.kubernetes.io/name: nodeworker, app.kubernetes.io/component: service}
    spec:
      terminationGracePeriodSeconds: 45
      containers:
        - name: main
          image: stepmesh:dev
          command: [stepmesh, nodeworker]
          env:
            - {name: STEPMESH_LISTEN, value: "0.0.0.0:7423"}
            - {name: STEPMESH_DRAIN_TIMEOUT, value: 30s}
            - name: NATS_PASSWORD
              valueFrom: {secretKeyRef: {name: stepmesh-nats, key: worker-password}}
            - {name: STEPMESH_NATS, value: "nats://worker:$(NATS_PASSWORD)@nats:4222"}
            - {name: GOMEMLIMIT, value: 900MiB}
          ports:
            - {name: grpc, containerPort: 7423}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 1Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: nodeworker
spec:
  selector: {app.kubernetes.io/name: nodeworker}
  ports:
    - {name: grpc, port: 7423, targetPort: grpc}
