// Package bills holds only tests. They measure what a run costs at a provider:
// how many calls it is billed for, and how many round trips it waits.
//
// The provider is simulated and the clock is virtual, so computing takes no time
// and a round trip always takes the same. The ceilings are in ci/calls.toml.
// To see the figures:
//
//	MYNAH_FULL_SIZE=1 go test ./harness/internal/bills -v
package bills
