// Package deploy tests k8s/ and compose.yaml without a cluster or a container engine: a real
// API server takes the manifests, and their containers run as local processes.
package deploy
