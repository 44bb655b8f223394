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
            # The image's public authorities are trusted. For a private one, mount it and give the URL sslrootcert.
            - name: STEPMESH_POSTGRES
              valueFrom: {secretKeyRef: {name: managed-postgres, key: url}}
            - {name: REDIS_PASSWORD, $patch: delete}
            - {name: STEPMESH_REDIS, $patch: delete}
            - {name: STEPMESH_REDIS_CA_FILE, $patch: delete}
            - {name: STEPMESH_REDIS_CERT_FILE, $patch: delete}
            - {name: STEPMESH_REDIS_KEY_FILE, $patch: delete}
