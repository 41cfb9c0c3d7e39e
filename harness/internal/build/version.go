// Package build names the running binary, for tapes and reports.
package build

import (
	"cmp"
	"runtime/debug"
)

// commit is set by the Makefile.
var commit string

// Version is the commit that the binary was built from, as far as that is known.
func Version() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return cmp.Or(commit, "unknown")
	}
	return cmp.Or(commit, info.Main.Version, "unknown")
}
