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
