// Command drover runs a fleet of unattended AI agents.
package main

import (
	"os"

	"github.com/drover-fleet/drover/internal/cli"
	"github.com/drover-fleet/drover/internal/relay"
)

// version is set by the Makefile.
var version string

func main() {
	relay.Main()
	os.Exit(cli.Main(version))
}
