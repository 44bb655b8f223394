// Package docs holds only tests: that the manual's Go compiles, that its files load, that its
// commands exist, and that its links lead somewhere.
package docs
