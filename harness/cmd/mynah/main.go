// Command mynah records, replays, verifies and benchmarks an EVM indexer.
package main

import (
	"os"

	"github.com/mynah-indexer/mynah/harness/internal/cli"
)

func main() { os.Exit(cli.Main()) }
