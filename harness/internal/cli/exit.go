package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"syscall"

	"github.com/mynah-indexer/mynah/ci/revision"
	"github.com/mynah-indexer/mynah/harness/internal/bench"
	"github.com/mynah-indexer/mynah/harness/internal/demo"
	"github.com/mynah-indexer/mynah/harness/internal/endpoint"
	"github.com/mynah-indexer/mynah/harness/internal/fleet"
	"github.com/mynah-indexer/mynah/harness/internal/lookup"
	"github.com/mynah-indexer/mynah/harness/internal/mirror"
	"github.com/mynah-indexer/mynah/harness/internal/node"
	"github.com/mynah-indexer/mynah/harness/internal/publish"
	"github.com/mynah-indexer/mynah/harness/internal/scaffold"
	"github.com/mynah-indexer/mynah/harness/internal/simtape"
	"github.com/mynah-indexer/mynah/harness/internal/soak"
	"github.com/mynah-indexer/mynah/harness/internal/splice"
	"github.com/mynah-indexer/mynah/harness/internal/store"
	"github.com/mynah-indexer/mynah/harness/internal/trial"
	"github.com/mynah-indexer/mynah/harness/internal/trial/scenario"
	"github.com/mynah-indexer/mynah/harness/internal/trial/stage"
	"github.com/mynah-indexer/mynah/harness/sim"
	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/hot"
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

// usageError is a mistake on the command line.
type usageError struct{ error }

func usagef(format string, args ...any) error {
	return usageError{fmt.Errorf(format, args...)}
}

// A matcher reports whether an error is of a certain kind.
type matcher func(error) bool

// is matches the errors that wrap any of the targets.
func is(targets ...error) matcher {
	return func(err error) bool {
		return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
	}
}

// isType matches the errors that wrap one of type E.
func isType[E error](err error) bool {
	_, found := errors.AsType[E](err)
	return found
}

func matchesAny(matchers []matcher, err error) bool {
	return slices.ContainsFunc(matchers, func(matches matcher) bool { return matches(err) })
}

// failedChecks are the errors that end in exit 1.
var failedChecks = []matcher{
	is(verdict(reports.Fail)),
	is(indexer.ErrFinalChanged),
	is(proof.ErrWrong),
	is(publish.ErrMismatch),
	is(replay.ErrDigest),
	is(simtape.ErrWrongRows),
}

// badInputs are the errors that end in exit 2.
var badInputs = []matcher{
	isType[usageError],
	isType[*userfile.Error],
	is(bench.ErrNoBuild),
	isType[*demo.OccupiedError],
	is(endpoint.ErrHeader, endpoint.ErrSeveralHosts),
	is(fleet.ErrTemporalConfig),
	is(hot.ErrNewer, hot.ErrForeign),
	is(indexer.ErrSettings, indexer.ErrNotFinal, indexer.ErrRange),
	is(indexer.ErrNoTable),
	is(lookup.ErrNotVerified),
	is(node.ErrNothingToPlay),
	is(mirror.ErrConfig, mirror.ErrForeignSchema, mirror.ErrOtherData),
	is(parity.ErrInput),
	is(query.ErrStatement),
	is(revision.ErrUnknown),
	is(rpc.ErrEndpoint, rpc.ErrWrongChain),
	isType[*scaffold.InputError],
	is(segment.ErrNoDataset, segment.ErrMismatch, segment.ErrDamaged, segment.ErrLocked),
	is(sim.ErrConfig),
	is(soak.ErrNoSuchTrouble),
	isType[*splice.MismatchError],
	is(store.ErrConfig),
	is(syscall.ENOTDIR, syscall.EISDIR),
	is(tapes.ErrForeign, tapes.ErrDamaged, tapes.ErrLocked),
	is(trial.ErrNoNest, trial.ErrSetup, scenario.ErrUnknown, stage.ErrTooFewLogs, stage.ErrTooLarge),
}

// exitCode classifies an error. One that is in neither list ends in exit 3.
func exitCode(err error) int {
	// A failure in another process of ours has been classified there.
	run, inRun := errors.AsType[*bench.RunError](err)
	if inRun && run.ExitCode >= exitFailed && run.ExitCode <= exitUnfinished {
		return run.ExitCode
	}
	if job, inJob := errors.AsType[*fleet.Failure](err); inJob {
		return cmp.Or(job.ExitCode, exitUnfinished)
	}

	// That no copy of a store could be read is not the user's mistake, even if
	// a copy is damaged, unless the store was named wrongly.
	namedWrongly := is(store.ErrConfig, segment.ErrNoDataset)
	if errors.Is(err, snapshot.ErrNoCopy) && !namedWrongly(err) {
		return exitUnfinished
	}

	switch {
	case matchesAny(failedChecks, err):
		return exitFailed
	case matchesAny(badInputs, err):
		return exitBadInput
	default:
		return exitUnfinished
	}
}
