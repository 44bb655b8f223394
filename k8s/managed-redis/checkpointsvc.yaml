apiVersion: apps/v1
kind: Deployment
metadata:
  name: checkpointsvc
  namespace: stepmesh
spec:
  template:
    spec:
      containers:
        - name: main
          env:
            - name: STEPMESH_REDIS
              value: null
              valueFrom: {secretKeyRef: {name: managed-redis, key: url}}
            - {name: REDIS_PASSWORD, $patch: delete}
            # The image's public authorities are trusted. For a private one, mount it and name it here.
            - {name: STEPMESH_REDIS_CA_FILE, $patch: delete}
            - {name: STEPMESH_REDIS_CERT_FILE, $patch: delete}
            - {name: STEPMESH_REDIS_KEY_FILE, $patch: delete}
