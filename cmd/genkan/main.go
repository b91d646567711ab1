// Command genkan is a Kubernetes Ingress controller that drives NGINX.
package main

import (
	"os"

	"github.com/genkan-ingress/genkan/internal/cli"
)

func main() { os.Exit(cli.Main()) }
