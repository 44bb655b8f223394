apiVersion: apps/v1
kind: Deployment
metadata:
  name: checkpointsvc
  labels: {app.kubernetes.io/name: checkpointsvc, app.kubernetes.io/component: service}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: checkpointsvc}
  template:
    metadata:
      labels: {app.kubernetes.io/name: checkpointsvc, app.kubernetes.io/component: service}
    spec:
      terminationGracePeriodSeconds: 30
      containers:
        - name: main
          image: stepmesh:dev
          command: [stepmesh, checkpointsvc]
          env:
            - {name: STEPMESH_LISTEN, value: "0.0.0.0:7421"}
            - name: REDIS_PASSWORD
              valueFrom: {secretKeyRef: {name: stepmesh-redis, key: password}}
            - {name: STEPMESH_REDIS, value: "redis://:$(REDIS_PASSWORD)@redis:6379"}
            - {name: GOMEMLIMIT, value: 900MiB}
          ports:
            - {name: grpc, containerPort: 7421}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 1Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: checkpointsvc
spec:
  selector: {app.kubernetes.io/name: checkpointsvc}
  ports:
    - {name: grpc, port: 7421, targetPort: grpc}
