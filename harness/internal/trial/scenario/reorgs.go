package scenario

import (
	"fmt"
	"slices"
	"syscall"

	"github.com/mynah-indexer/mynah/harness/internal/trial/stage"
)

// The scenarios in this file start with the head a little before the end of the range. A fork grows
// from there and is orphaned, and the canonical chain then goes on until the range is final.

// forkAt starts the chain at a block from which a fork of some depth can grow, and returns that
// block. It returns false if there is none.
//
// The next block has logs, so that the fork differs from its first block on. The fork and what
// replaces it end before the last block with logs, at which a program may exit. The fork is near the
// end, because many programs take the blocks after it one at a time.
func (p *planner) forkAt(depth uint64) (uint64, bool) {
	const room, choices = 4, 8

	candidates := slices.DeleteFunc(slices.Clone(p.chain.WithLogs), func(block uint64) bool {
		return block <= p.chain.From || block+depth+room > lastWithLogs(p.chain)
	})
	if len(candidates) == 0 {
		p.Impossible = fmt.Sprintf("the range is too short for a reorg of %d blocks", depth)
		return 0, false
	}

	candidates = candidates[max(0, len(candidates)-choices):]
	base := candidates[p.random.IntN(len(candidates))] - 1
	p.start = p.chain.At(base)
	return base, true
}

// then adds a move. A block that was final stays final, even if the head goes back.
func (p *planner) then(next move) {
	if len(p.moves) > 0 {
		next.to.Final = max(next.to.Final, p.moves[len(p.moves)-1].to.Final)
	}
	p.moves = append(p.moves, next)
}

// finish lets the canonical chain grow to its end. The last block with logs comes on its own, so
// that the time until its rows can be measured.
func (p *planner) finish() {
	last := lastWithLogs(p.chain)
	p.then(move{to: p.chain.At(last - 1)})
	p.then(move{to: p.chain.At(last), releasesLast: true})
	p.then(move{to: p.chain.At(p.chain.End())})
}

func describeReorg(base, depth uint64, content stage.Content) string {
	effect := map[stage.Content]string{
		stage.Dropped: "whose logs are dropped",
		stage.Moved:   "whose logs move to later blocks",
		stage.Empty:   "which had no logs and now have some",
	}
	return fmt.Sprintf("a reorg of the blocks %d to %d, %s", base+1, base+depth, effect[content])
}

func reorg(depth uint64, content stage.Content) func(*planner) {
	return func(p *planner) {
		depth := min(depth, p.reorgDepth)
		base, fits := p.forkAt(depth)
		if !fits {
			return
		}

		p.then(move{to: p.chain.Fork(base, depth, content)})
		p.then(move{to: p.chain.At(base + depth + 1), fault: describeReorg(base, depth, content)})
		p.finish()
	}
}

func deepReorg(p *planner) { reorg(p.reorgDepth, stage.Dropped)(p) }

func shorterReorg(p *planner) {
	depth := min(5, p.reorgDepth)
	base, fits := p.forkAt(depth)
	if !fits {
		return
	}

	shorter := p.chain.At(base + depth/2)
	p.then(move{to: p.chain.Fork(base, depth, stage.Dropped)})
	p.then(move{to: shorter, fault: fmt.Sprintf("%s; the head goes back to %d", describeReorg(base, depth, stage.Dropped), shorter.Head)})
	p.finish()
}

// overlappingReorgs orphans a second fork while the program is still taking it in.
func overlappingReorgs(p *planner) {
	depth := min(4, p.reorgDepth)
	base, fits := p.forkAt(depth)
	if !fits {
		return
	}

	first := max(1, depth-1)
	p.then(move{to: p.chain.Fork(base, first, stage.Moved)})
	p.then(move{to: p.chain.Fork(base, depth, stage.Dropped), fault: describeReorg(base, first, stage.Moved)})
	p.then(move{to: p.chain.At(base + depth + 1), fault: describeReorg(base, depth, stage.Dropped) + ", just after those were served", hurried: true})
	p.finish()
}

func reorgWhileDown(p *planner) {
	depth := min(3, p.reorgDepth)
	base, fits := p.forkAt(depth)
	if !fits {
		return
	}

	p.then(move{to: p.chain.Fork(base, depth, stage.Dropped)})
	p.then(move{to: p.chain.At(base + depth + 3), fault: "kill -9, and while it is down " + describeReorg(base, depth, stage.Dropped), signal: syscall.SIGKILL})
	p.finish()
}

// otherFork has one request for new logs answered by a replica that is on a fork. The head itself
// never leaves the canonical chain, so no later reorg puts the rows right.
func otherFork(p *planner) {
	depth := min(2, p.reorgDepth)
	base, fits := p.forkAt(depth)
	if !fits {
		return
	}

	replica := p.chain.Fork(base, depth, stage.Dropped)
	what := fmt.Sprintf("an answer from a replica that is on another fork from block %d", base+1)
	p.strikes = []strike{{what: what, aim: atUnfinalLogs, block: base + 1, replica: &replica}}
	p.Exemption = "it read only final blocks"
	p.then(move{to: p.chain.At(base + depth)})
	p.finish()
}
