// Command stepmesh is each of the mesh's services, and the command-line client.
package main

import (
	"os"

	"github.com/stepmesh/stepmesh/internal/cli"
	"github.com/stepmesh/stepmesh/internal/process/tuning"
)

func main() {
	tuning.Buffers()
	tuning.Collector()
	os.Exit(cli.Main())
}
