# In your module: go mod vendor && docker build --tag my-go-worker:dev .
# Vendoring brings along the clone of Stepmesh that go.mod points at.
FROM golang:1.26 AS build
WORKDIR /src
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -tags timetzdata -o /worker .

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /worker /worker
USER 65532:65532
ENTRYPOINT ["/worker"]
