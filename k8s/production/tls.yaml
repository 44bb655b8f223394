apiVersion: v1
kind: ConfigMap
metadata:
  name: stepmesh-connection
data:
  STEPMESH_TLS_CA_FILE: /etc/stepmesh/tls/ca.crt
  STEPMESH_TLS_CERT_FILE: /etc/stepmesh/tls/tls.crt
  STEPMESH_TLS_KEY_FILE: /etc/stepmesh/tls/tls.key
  STEPMESH_NATS_CA_FILE: /etc/stepmesh/tls/ca.crt
  STEPMESH_NATS_CERT_FILE: /etc/stepmesh/tls/tls.crt
  STEPMESH_NATS_KEY_FILE: /etc/stepmesh/tls/tls.key
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: example-worker
spec:
  template:
    spec:
      containers:
        - name: main
          volumeMounts:
            - {name: tls, mountPath: /etc/stepmesh/tls, readOnly: true}
      volumes:
        - {name: tls, secret: {secretName: stepmesh-client-tls}}
---
# toolsvc runs other people's code, so its certificate must not let it pass for a coordinator.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: toolsvc
spec:
  template:
    spec:
      volumes:
        - {name: tls, secret: {secretName: stepmesh-toolsvc-tls}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: checkpointsvc
spec:
  template:
    spec:
      containers:
        - name: main
          env:
            # Named again to keep it ahead of the URL, which can only refer to earlier variables.
            - {name: REDIS_PASSWORD}
            - {name: STEPMESH_REDIS, value: "rediss://:$(REDIS_PASSWORD)@redis:6379"}
            - {name: STEPMESH_REDIS_CA_FILE, value: /etc/stepmesh/tls/ca.crt}
            - {name: STEPMESH_REDIS_CERT_FILE, value: /etc/stepmesh/tls/tls.crt}
            - {name: STEPMESH_REDIS_KEY_FILE, value: /etc/stepmesh/tls/tls.key}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: redis
spec:
  template:
    spec:
      containers:
        - name: main
          args: [--port, "0", --tls-port, "6379", --tls-ca-cert-file, /etc/stepmesh/tls/ca.crt,
            --tls-cert-file, /etc/stepmesh/tls/tls.crt, --tls-key-file, /etc/stepmesh/tls/tls.key]
          readinessProbe:
            exec:
              command: [redis-cli, -u, "rediss://localhost:6379", --cacert, /etc/stepmesh/tls/ca.crt,
                --cert, /etc/stepmesh/tls/tls.crt, --key, /etc/stepmesh/tls/tls.key, -e, ping]
          livenessProbe:
            exec:
              command: [redis-cli, -u, "rediss://localhost:6379", --cacert, /etc/stepmesh/tls/ca.crt,
                --cert, /etc/stepmesh/tls/tls.crt, --key, /etc/stepmesh/tls/tls.key, ping]
          volumeMounts:
            - {name: tls, mountPath: /etc/stepmesh/tls, readOnly: true}
      volumes:
        - {name: tls, secret: {secretName: stepmesh-redis-tls}}
