// Package system runs whole meshes as separate processes on loopback, with real Redis and
// NATS servers, and breaks them. It holds only tests, and needs `make test-tools`.
package system
