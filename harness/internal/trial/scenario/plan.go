// Package scenario holds what a trial puts a program through, and directs it.
//
// A scenario is a plan: a list of moves of the chain, and a list of strikes against requests. The
// director carries a plan out as the program's provider. Nothing in a plan is timed or left to chance:
//
//   - A strike is aimed at a block, not at a request's number. It hits the request that would have
//     given the program that block's logs, however the program divides its work, so that a program
//     that ignores the fault must lose rows.
//   - A move waits until the program has read the logs of the head and has come back to ask for
//     more. A fork is therefore orphaned only after the program has had it, however slow the machine.
//
// A program that stays behind the head on purpose never reads its logs. For such a program the
// chain moves once it has asked for nothing new for a while.
package scenario

import (
	"syscall"

	"github.com/mynah-indexer/mynah/harness/internal/trial/stage"
	"github.com/mynah-indexer/mynah/harness/sim/faulty"
)

// Plan is what happens in one scenario.
type Plan struct {
	chain   *stage.Chain
	seed    uint64
	start   stage.View
	moves   []move
	strikes []strike

	// limits apply to every request, and limit says in words what they are.
	limits faulty.Limits
	limit  string
	// liftedBy, if set, is a block. The limits end when its logs have been asked for again and again.
	liftedBy *uint64

	// Exemption is set if a program may never make the kind of request that the faults need. It says
	// so in words. If no fault then fires, the scenario does not apply to that program.
	Exemption string
	// Impossible is set if the chain has no room for the scenario, and says why.
	Impossible string
}

// move is a change of the head.
type move struct {
	to stage.View
	// fault says in words what happens, if the move is more than the chain's ordinary growth.
	fault string
	// hurried makes the move as soon as the head's logs have been served, between two requests
	// that the program may take to be about one fork.
	hurried bool
	// signal, if set, stops the program first. It is started again after the move.
	signal syscall.Signal
	// releasesLast marks the move that adds the last block with logs.
	releasesLast bool
}

// aim is the kind of request that a strike waits for.
type aim int

const (
	// atLogs is a request for logs that includes the strike's block.
	atLogs aim = iota //nolint:unused // Strikes have it as their zero value.
	// atUnfinalLogs is the same, as long as that block is not final.
	atUnfinalLogs
	// atBlock is a request for any one block or receipt.
	atBlock
	// atBatch is a batch of more than one call.
	atBatch
)

// strike is one thing that goes wrong with one request. One of fault, replica, signal and outage is set.
type strike struct {
	what  string
	aim   aim
	block uint64
	// passed says that the block has been asked for, in a request that matched no log.
	passed bool

	fault faulty.Fault
	// replica is another node, which answers in the place of the honest one.
	replica *stage.View
	// signal stops the program while it waits for the answer.
	signal syscall.Signal
	// outage refuses this request and the ones that follow.
	outage bool
}

// lastWithLogs is the block that a program must have read to be done.
func lastWithLogs(chain *stage.Chain) uint64 { return chain.WithLogs[len(chain.WithLogs)-1] }
