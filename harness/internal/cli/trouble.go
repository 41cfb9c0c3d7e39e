package cli

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/spf13/cobra"

	"github.com/mynah-indexer/mynah/harness/sim/faulty"
	"github.com/mynah-indexer/mynah/indexer/userfile"
)

// troubleFlags make a provider misbehave.
type troubleFlags struct {
	limits faulty.Limits
	faults []string
	rate   float64
}

func (f *troubleFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringSliceVar(&f.faults, "faults", nil, fmt.Sprintf("faults to show: all, or some of %v", faulty.All()))
	flags.Float64Var(&f.rate, "fault-rate", 0.1, "the share of requests that meet a fault")

	f.addRefusals(cmd)
	f.addLosses(cmd)
	f.addHabits(cmd)
}

// addRefusals declares the limits that the provider states with an error.
func (f *troubleFlags) addRefusals(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.IntVar(&f.limits.MaxBlocks, "max-blocks", 0, "refuse wider ranges of logs")
	flags.IntVar(&f.limits.MaxLogs, "max-logs", 0, "refuse to answer with more logs")
	flags.IntVar(&f.limits.MaxBatch, "max-batch", 0, "refuse larger batches")
	flags.IntVar(&f.limits.CallsPerSecond, "calls-per-second", 0, "throttle calls beyond this budget; each call in a batch counts")
	flags.BoolVar(&f.limits.NeedsAddress, "needs-address", false, "refuse a request for logs that names no address")
	flags.BoolVar(&f.limits.NoReceipts, "no-block-receipts", false, "refuse eth_getBlockReceipts")
	flags.BoolVar(&f.limits.NoReceiptsByHash, "no-receipts-by-hash", false, "refuse eth_getTransactionReceipt")
	numberFlag(cmd, &f.limits.GasCap, "gas-cap", "refuse a contract call with more gas")
}

// addLosses declares the limits that lose data with no error.
func (f *troubleFlags) addLosses(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.IntVar(&f.limits.SilentCap, "silent-cap", 0, "cut lists of logs to this length, with no error")
	flags.IntVar(&f.limits.SilentBlocks, "silent-blocks", 0, "answer only this many blocks of a range, with no error")
	flags.BoolVar(&f.limits.KeepsNewest, "keep-newest", false, "with --silent-cap or --silent-blocks: keep the end, not the beginning")

	numberFlag(cmd, &f.limits.PrunedBelow, "pruned-below", "give no logs of earlier blocks, with no error")
	flags.StringVar((*string)(&f.limits.PrunedReceipts), "pruned-receipts", "", "with --pruned-below: those blocks' receipts are empty, null or refused (default: served)")
	flags.BoolVar(&f.limits.PrunedBlocks, "pruned-blocks", false, "with --pruned-below: those blocks themselves are null")

	flags.Float64Var(&f.limits.SpoilRate, "spoil-rate", 0, "the share of answers that leave logs out")
	flags.StringVar((*string)(&f.limits.Spoils), "spoil", "", "with --spoil-rate: leave out one or all (default: about half)")
	flags.BoolVar(&f.limits.SpoilsAlike, "spoil-alike", false, "with --spoil-rate: give the same request the same answer each time, as a cache does")

	flags.BoolVar(&f.limits.LowersGas, "lower-gas", false, "with --gas-cap: lower a call's gas to the cap instead of refusing it")
	numberFlag(cmd, &f.limits.CallGas, "call-gas", "the gas that each contract call needs; with less it runs out of gas")
}

// addHabits declares the other ways in which real providers differ.
func (f *troubleFlags) addHabits(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVar(&f.limits.NoTimestamps, "no-timestamps", false, "leave blockTimestamp out of logs")
	flags.StringVar((*string)(&f.limits.Blooms), "blooms", "", "give blooms that are zero or full, or none (default: the true ones)")
	numberFlag(cmd, &f.limits.IndexedFrom, "indexed-from", "answer null for the receipt of a transaction in an earlier block")
	flags.BoolVar(&f.limits.NeverFinalizes, "never-finalize", false, "say that block 0 is the last final one")
	flags.DurationVar(&f.limits.LatencyPerBlock, "latency-per-block", 0, "delay an answer of logs by this much for each block of its range")

	flags.BoolVar(&f.limits.NullForNoLogs, "null-for-no-logs", false, "answer null instead of an empty list of logs")
	flags.BoolVar(&f.limits.KeepsRemovedLogs, "keep-removed-logs", false, "list the logs of orphaned blocks too, marked as removed")
	flags.BoolVar(&f.limits.ShortZeroTopics, "short-zero-topics", false, "write a topic of zeros as 0x")
	flags.BoolVar(&f.limits.XDCAddresses, "xdc-addresses", false, "begin addresses with xdc instead of 0x")
	flags.BoolVar(&f.limits.ZeroForNoInput, "zero-for-no-input", false, "write a transaction's empty input as 0x0")
}

func (f troubleFlags) check() error {
	l := f.limits
	switch {
	case !(f.rate >= 0 && f.rate <= 1):
		return usagef("--fault-rate must be from 0 to 1")
	case !(l.SpoilRate >= 0 && l.SpoilRate <= 1):
		return usagef("--spoil-rate must be from 0 to 1")
	case min(l.MaxBlocks, l.MaxLogs, l.MaxBatch, l.CallsPerSecond, l.SilentCap, l.SilentBlocks) < 0 || l.LatencyPerBlock < 0:
		return usagef("a provider's limit cannot be negative")
	case !slices.Contains([]faulty.Spoilage{faulty.SomeLogs, faulty.OneLog, faulty.AllLogs}, l.Spoils):
		return usagef("--spoil is one or all, not %q", l.Spoils)
	case !slices.Contains([]faulty.Blooms{faulty.TrueBlooms, faulty.ZeroBlooms, faulty.FullBlooms, faulty.NoBlooms}, l.Blooms):
		return usagef("--blooms is zero, full or none, not %q", l.Blooms)
	case !slices.Contains([]faulty.PrunedReceipts{faulty.ReceiptsKept, faulty.ReceiptsEmpty, faulty.ReceiptsNull, faulty.ReceiptsRefused}, l.PrunedReceipts):
		return usagef("--pruned-receipts is empty, null or refused, not %q", l.PrunedReceipts)
	}

	// A flag that only shapes another would try nothing by itself.
	switch {
	case l.KeepsNewest && l.SilentCap == 0 && l.SilentBlocks == 0:
		return usagef("--keep-newest needs --silent-cap or --silent-blocks")
	case (l.PrunedReceipts != faulty.ReceiptsKept || l.PrunedBlocks) && l.PrunedBelow == 0:
		return usagef("--pruned-receipts and --pruned-blocks need --pruned-below")
	case (l.Spoils != faulty.SomeLogs || l.SpoilsAlike) && l.SpoilRate == 0:
		return usagef("--spoil and --spoil-alike need --spoil-rate")
	case l.LowersGas && l.GasCap == 0:
		return usagef("--lower-gas needs --gas-cap")
	}
	return nil
}

// wrap puts the trouble in front of an honest provider.
func (f troubleFlags) wrap(honest http.RoundTripper, seed uint64) (*faulty.Provider, error) {
	if err := f.check(); err != nil {
		return nil, err
	}

	provider := &faulty.Provider{Next: honest, Limits: f.limits, Seed: seed, Rate: f.rate}
	var known []string
	for _, fault := range faulty.All() {
		known = append(known, string(fault))
		if slices.Contains(f.faults, "all") || slices.Contains(f.faults, string(fault)) {
			provider.Faults = append(provider.Faults, fault)
		}
	}

	for _, name := range f.faults {
		if name != "all" && !slices.Contains(known, name) {
			return nil, usagef("unknown fault %q%s", name, userfile.Suggest(name, known))
		}
	}
	return provider, nil
}
