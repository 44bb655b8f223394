// Package doctest holds only tests: that the manual's Go compiles, and that its links lead somewhere.
package doctest
