apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: nats
spec:
  template:
    spec:
      containers:
        - name: main
          command: [nats-server, --config, /etc/nats/nats-cluster.conf, --name, $(POD_NAME)]
          env:
            - name: ROUTE_PASSWORD
              valueFrom: {secretKeyRef: {name: stepmesh-nats, key: route-password}}
            # NATS reads a variable as part of its configuration, and only as a whole value.
            - name: ROUTES
              value: >-
                ["nats://route:$(ROUTE_PASSWORD)@nats-0.nats-peers:6222",
                "nats://route:$(ROUTE_PASSWORD)@nats-1.nats-peers:6222",
                "nats://route:$(ROUTE_PASSWORD)@nats-2.nats-peers:6222"]
          ports:
            - {name: cluster, containerPort: 6222}
          volumeMounts:
            - {name: tls, mountPath: /etc/stepmesh/tls, readOnly: true}
      volumes:
        - {name: tls, secret: {secretName: stepmesh-nats-tls}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: coordinator
spec:
  template:
    spec:
      containers:
        - name: main
          env:
            # Named again to keep it ahead of the URL, which can only refer to earlier variables.
            - {name: NATS_PASSWORD}
            # Each server by name, so that a coordinator knows that there are three to keep the queues on.
            - name: STEPMESH_NATS
              value: "nats://coordinator:$(NATS_PASSWORD)@nats-0.nats-peers:4222,\
                nats://coordinator:$(NATS_PASSWORD)@nats-1.nats-peers:4222,\
                nats://coordinator:$(NATS_PASSWORD)@nats-2.nats-peers:4222"
