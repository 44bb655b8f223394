// Package formats holds only tests: that what each release stored still opens, and runs on.
//
// testdata has a folder for each format version. Never change one. After a change of format, add
// the next with `go test ./test/formats -write testdata/N`.
package formats
