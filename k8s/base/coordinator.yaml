# Each coordinator advertises its pod's address, where workers and the other coordinators reach it.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: coordinator
  labels: {app.kubernetes.io/name: coordinator, app.kubernetes.io/component: service}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: coordinator}
  template:
    metadata:
      labels: {app.kubernetes.io/name: coordinator, app.kubernetes.io/component: service}
    spec:
      terminationGracePeriodSeconds: 30
      containers:
        - name: main
          image: stepmesh:dev
          command: [stepmesh, coordinator]
          env:
            - {name: STEPMESH_LISTEN, value: "0.0.0.0:7420"}
            - {name: STEPMESH_CHECKPOINTS, value: "checkpointsvc:7421"}
            - {name: STEPMESH_TOKEN_FILE, value: /etc/stepmesh/token/token}
            - name: NATS_PASSWORD
              valueFrom: {secretKeyRef: {name: stepmesh-nats, key: coordinator-password}}
            - {name: STEPMESH_NATS, value: "nats://coordinator:$(NATS_PASSWORD)@nats:4222"}
            - {name: GOMEMLIMIT, value: 1800MiB}
          ports:
            - {name: grpc, containerPort: 7420}
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 2Gi}
          volumeMounts:
            - {name: token, mountPath: /etc/stepmesh/token, readOnly: true}
      volumes:
        - {name: token, secret: {secretName: stepmesh-coordinator-token}}
---
apiVersion: v1
kind: Service
metadata:
  name: coordinator
spec:
  selector: {app.kubernetes.io/name: coordinator}
  ports:
    - {name: grpc, port: 7420, targetPort: grpc}
    - {name: http, port: 7422, targetPort: http}
