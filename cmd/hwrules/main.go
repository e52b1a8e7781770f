// Command hwrules checks rules, and shows what they do to a machine or a cluster.
package main

import (
	"os"

	"github.com/hwrules/hwrules/internal/cli"
)

func main() { os.Exit(cli.Main()) }
