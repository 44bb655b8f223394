// Command stepmesh is each of the mesh's services, and the command-line client.
package main

import (
	"os"

	"github.com/stepmesh/stepmesh/internal/cli"
)

func main() { os.Exit(cli.Main()) }
