package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"

	"github.com/mynah-indexer/mynah/harness/internal/bench"
	"github.com/mynah-indexer/mynah/harness/internal/fleet"
	"github.com/mynah-indexer/mynah/harness/internal/publish"
	"github.com/mynah-indexer/mynah/harness/internal/store"
	"github.com/mynah-indexer/mynah/harness/sim"
	"github.com/mynah-indexer/mynah/indexer/hot"
	"github.com/mynah-indexer/mynah/indexer/ingest"
	"github.com/mynah-indexer/mynah/indexer/proof"
	"github.com/mynah-indexer/mynah/indexer/query"
	"github.com/mynah-indexer/mynah/indexer/rpc"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
	"github.com/mynah-indexer/mynah/indexer/userfile"
	"github.com/mynah-indexer/mynah/parity"
	"github.com/mynah-indexer/mynah/reports"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify/replay"
)

const (
	exitOK         = 0
	exitFailed     = 1
	exitBadInput   = 2
	exitUnfinished = 3
)

// verdict is the status of a report that has been printed.
type verdict reports.Status

func (v verdict) Error() string { return string(v) }

// failedCheck is a check that failed outside any report.
type failedCheck struct{ error }

type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

var (
	failedChecks = []error{verdict(reports.Fail), replay.ErrDigest, proof.ErrWrong, ingest.ErrFinalChanged, publish.ErrMismatch}
	badInputs    = []error{
		ingest.ErrSettings, ingest.ErrNotFinal, rpc.ErrEndpoint, rpc.ErrWrongChain,
		segment.ErrNoDataset, segment.ErrMismatch, segment.ErrDamaged, segment.ErrLocked, hot.ErrNewer,
		tapes.ErrForeign, tapes.ErrDamaged, tapes.ErrLocked, sim.ErrConfig, bench.ErrNoBuild, query.ErrStatement, parity.ErrInput, store.ErrConfig,
		syscall.ENOTDIR, syscall.EISDIR,
	}
)

func exitCode(err error) int {
	is := func(target error) bool { return errors.Is(err, target) }
	_, isUsage := errors.AsType[usageError](err)
	_, inFile := errors.AsType[*userfile.Error](err)
	_, failed := errors.AsType[failedCheck](err)
	if run, ok := errors.AsType[*bench.RunError](err); ok && run.ExitCode >= exitFailed && run.ExitCode <= exitUnfinished {
		return run.ExitCode
	}
	if job, ok := errors.AsType[*fleet.Failure](err); ok {
		return cmp.Or(job.ExitCode, exitUnfinished)
	}
	switch {
	case errors.Is(err, snapshot.ErrNoCopy) && !errors.Is(err, store.ErrConfig) && !errors.Is(err, segment.ErrNoDataset):
	case failed || slices.ContainsFunc(failedChecks, is):
		return exitFailed
	case isUsage || inFile || slices.ContainsFunc(badInputs, is):
		return exitBadInput
	}
	return exitUnfinished
}

// explain adds the remedy for errors that come from the operating system without one.
func explain(err error) string {
	var lines []string
	for line := range strings.Lines(err.Error()) {
		lines = append(lines, reports.Printable(strings.ReplaceAll(strings.TrimRight(line, "\n"), "\t", "  ")))
	}
	message := strings.Join(slices.Compact(lines), "\n")
	switch {
	case errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, syscall.EFBIG):
		return message + "\nThe disk is full, or a size limit is reached. Free some space and run the command again: the dataset is as it was at its last commit."
	case errors.Is(err, syscall.EACCES) || errors.Is(err, syscall.EROFS) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.EISDIR):
		return message + "\nCheck the path and its permissions."
	}
	return message
}
