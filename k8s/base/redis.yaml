apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: redis
  labels: {app.kubernetes.io/name: redis, app.kubernetes.io/component: dependency}
spec:
  serviceName: redis
  selector:
    matchLabels: {app.kubernetes.io/name: redis}
  template:
    metadata:
      labels: {app.kubernetes.io/name: redis, app.kubernetes.io/component: dependency}
    spec:
      terminationGracePeriodSeconds: 60
      containers:
        - name: main
          image: redis:8.8-alpine
          command: [redis-server, /etc/redis/redis.conf, --requirepass, $(REDISCLI_AUTH)]
          env:
            - name: REDISCLI_AUTH
              valueFrom: {secretKeyRef: {name: stepmesh-redis, key: password}}
          ports:
            - {name: redis, containerPort: 6379}
          readinessProbe:
            exec: {command: [redis-cli, -u, "redis://localhost:6379", -e, ping]}
            periodSeconds: 3
            timeoutSeconds: 3
          # Without -e any answer passes, so a long load of the append-only file is not cut short.
          livenessProbe:
            exec: {command: [redis-cli, -u, "redis://localhost:6379", ping]}
            timeoutSeconds: 10
            failureThreshold: 6
          # Twice maxmemory, since rewriting the append-only file can copy all of it.
          resources:
            requests: {cpu: 100m, memory: 1Gi}
            limits: {memory: 2Gi}
          volumeMounts:
            - {name: config, mountPath: /etc/redis, readOnly: true}
            - {name: data, mountPath: /data}
      volumes:
        - {name: config, configMap: {name: redis}}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: redis
spec:
  selector: {app.kubernetes.io/name: redis}
  ports:
    - {name: redis, port: 6379, targetPort: redis}
