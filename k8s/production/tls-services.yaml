# A patch for coordinator, checkpointsvc, nodeworker and toolsvc.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    spec:
      containers:
        - name: main
          env:
            - {name: STEPMESH_REQUIRE_CLIENT_CERT, value: "true"}
          readinessProbe:
            httpGet: {scheme: HTTPS}
          livenessProbe:
            httpGet: {scheme: HTTPS}
          volumeMounts:
            - {name: tls, mountPath: /etc/stepmesh/tls, readOnly: true}
      volumes:
        - {name: tls, secret: {secretName: stepmesh-services-tls}}
