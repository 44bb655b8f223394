# NATS needs no volume: coordinators rebuild the queues from Redis.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: nats
  labels: {app.kubernetes.io/name: nats, app.kubernetes.io/component: dependency}
spec:
  serviceName: nats-peers
  podManagementPolicy: Parallel
  minReadySeconds: 10
  selector:
    matchLabels: {app.kubernetes.io/name: nats}
  template:
    metadata:
      labels: {app.kubernetes.io/name: nats, app.kubernetes.io/component: dependency}
    spec:
      terminationGracePeriodSeconds: 30
      containers:
        - name: main
          image: nats:2.15.3-alpine
          command: [nats-server, --config, /etc/nats/nats.conf, --name, $(POD_NAME)]
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: COORDINATOR_PASSWORD
              valueFrom: {secretKeyRef: {name: stepmesh-nats, key: coordinator-password}}
            - name: WORKER_PASSWORD
              valueFrom: {secretKeyRef: {name: stepmesh-nats, key: worker-password}}
            - {name: GOMEMLIMIT, value: 900MiB}
          ports:
            - {name: client, containerPort: 4222}
            - {name: monitor, containerPort: 8222}
          # Neither looks at queues: a coordinator must get in to mend one that is broken.
          readinessProbe:
            httpGet: {path: "/healthz?js-server-only=true", port: monitor}
            periodSeconds: 3
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: "/healthz?js-enabled-only=true", port: monitor}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 1Gi}
          volumeMounts:
            - {name: config, mountPath: /etc/nats, readOnly: true}
            - {name: data, mountPath: /data}
      volumes:
        - {name: config, configMap: {name: nats}}
        - {name: data, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: nats
spec:
  selector: {app.kubernetes.io/name: nats}
  ports:
    - {name: client, port: 4222, targetPort: client}
    - {name: monitor, port: 8222, targetPort: monitor}
---
# Gives each pod a name before it is ready, so that a cluster can form.
apiVersion: v1
kind: Service
metadata:
  name: nats-peers
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: nats}
