"""What `stepmesh deploy-files` runs: it writes the files that take a project to a cluster."""
