package rpc

// Nodes report a block's frames in one of two dialects. go-ethereum's callTracer nests them,
// with one tree for each transaction. trace_block, which comes from Parity, lists them flat,
// each with its path. Both are read here into the same list, which frames.go then makes uniform.

import (
	"regexp"

	"github.com/mynah-indexer/mynah/indexer/evm"
)

// maxDepth is the depth of the deepest frame that the EVM can attempt.
const maxDepth = 1025

// reportedFrame is a frame as a node gave it. In a list, each comes before those inside it.
type reportedFrame struct {
	depth int
	// kind is empty if the node named no type that is known.
	kind evm.FrameType

	from, to                 evm.Address
	value                    evm.Word
	hasFrom, hasTo, hasValue bool
	input                    []byte

	failed bool
	// neverEntered says that it failed for lack of ether or of depth, before it began.
	neverEntered bool

	// txHash and blockHash are zero where the dialect does not give them.
	txHash, blockHash evm.Hash
}

// frameType takes a name in any letter case.
func frameType(name []byte) evm.FrameType {
	var lower [len("selfdestruct")]byte
	if len(name) > len(lower) {
		return ""
	}
	for i, letter := range name {
		lower[i] = letter | 0x20
	}

	switch string(lower[:len(name)]) {
	case "call":
		return evm.FrameCall
	case "delegatecall":
		return evm.FrameDelegateCall
	case "staticcall":
		return evm.FrameStaticCall
	case "callcode":
		return evm.FrameCallCode
	case "create", "create2":
		return evm.FrameCreate
	case "selfdestruct", "suicide":
		return evm.FrameSelfDestruct
	}
	return ""
}

var neverEnteredWording = regexp.MustCompile(`(?i)^"(insufficient (balance|funds)|out ?of ?funds|max call depth|call ?too ?deep)`)

func (s *scanner) frameError(f *reportedFrame) {
	text := s.raw()
	f.failed = string(text) != `""`
	f.neverEntered = neverEnteredWording.Match(text)
}

// callTraces reads the result of debug_traceBlockByNumber with the callTracer.
func (s *scanner) callTraces() []reportedFrame {
	frames := spareFrames.Get()
	for more := s.open('[', ']'); more; more = s.more(']') {
		first := len(frames)
		var txHash evm.Hash

		for key := range s.members {
			switch string(key) {
			case "txHash":
				s.fixed(txHash[:])
			case "result":
				frames = s.nestedFrame(frames, 0)
			case "error":
				s.fail("a transaction was not traced: %s", quotable(string(s.raw())))
			default:
				s.skip()
			}
		}

		if len(frames) == first {
			s.fail("a transaction has no trace")
			break
		}
		frames[first].txHash = txHash
	}
	return frames
}

// nestedFrame appends a frame and all those inside it.
func (s *scanner) nestedFrame(frames []reportedFrame, depth int) []reportedFrame {
	if depth > maxDepth {
		s.fail("frames are nested too deeply")
		return frames
	}

	// The frame takes its place now, since its own fields may follow its calls.
	place := len(frames)
	frames = append(frames, reportedFrame{})
	f := reportedFrame{depth: depth}

	for more := s.open('{', '}'); more; more = s.more('}') {
		key := s.key()
		if s.null() {
			continue
		}

		switch string(key) {
		case "type":
			f.kind = frameType(s.plain())
		case "calls":
			for inner := s.open('[', ']'); inner; inner = s.more(']') {
				frames = s.nestedFrame(frames, depth+1)
			}
		case "error":
			s.frameError(&f)
		default:
			s.frameField(&f, key)
		}
	}

	frames[place] = f
	return frames
}

// frameField reads a field that says who sent what to whom, and skips any other.
func (s *scanner) frameField(f *reportedFrame, key []byte) {
	switch string(key) {
	case "from", "address":
		f.hasFrom = s.addressInto(&f.from) != nil
	case "to", "refundAddress":
		f.hasTo = s.addressInto(&f.to) != nil
	case "value", "balance":
		s.wordInto(&f.value)
		f.hasValue = true
	case "input", "init":
		f.input = s.bytes()
	default:
		s.skip()
	}
}

// flatTraces reads the result of trace_block. It leaves out what belongs to no transaction, such as rewards.
func (s *scanner) flatTraces() []reportedFrame {
	frames := spareFrames.Get()
	var tree flatTree
	for more := s.open('[', ']'); more; more = s.more(']') {
		f := s.flatFrame(&tree.listed)
		if f.txHash == (evm.Hash{}) {
			continue
		}

		if !tree.takeListed(f.txHash) {
			s.fail("the frames of transaction %s are out of order, or some are missing", f.txHash)
		}
		frames = append(frames, f)
	}

	if !tree.closeFrom(0) {
		s.fail("the last frames of transaction %s are missing", tree.txHash)
	}
	return frames
}

// treePlace is where a flat frame says that it is, and how many frames it says that it holds.
type treePlace struct {
	path      []uint64
	subtraces uint64
}

func (s *scanner) flatFrame(place *treePlace) reportedFrame {
	var f reportedFrame
	var callType evm.FrameType
	var created evm.Address
	hasCreated := false
	*place = treePlace{path: place.path[:0]}

	for key := range s.members {
		switch string(key) {
		case "type":
			f.kind = frameType(s.plain())
		case "action":
			callType = s.flatAction(&f)
		case "result":
			hasCreated = s.createdAddress(&created)
		case "error":
			s.frameError(&f)
		case "traceAddress":
			for more := s.open('[', ']'); more; more = s.more(']') {
				place.path = append(place.path, s.quantity())
			}
		case "subtraces":
			place.subtraces = s.quantity()
		case "transactionHash":
			s.fixed(f.txHash[:])
		case "blockHash":
			s.fixed(f.blockHash[:])
		default:
			s.skip()
		}
	}

	f.depth = len(place.path)
	if f.kind == evm.FrameCall {
		f.kind = callType
	}
	if f.kind == evm.FrameCreate {
		f.to = created
		f.hasTo = hasCreated
	}
	return f
}

// flatAction returns which kind of call the frame is, if it is a call.
func (s *scanner) flatAction(f *reportedFrame) (callType evm.FrameType) {
	for key := range s.members {
		if string(key) == "callType" {
			callType = frameType(s.plain())
		} else {
			s.frameField(f, key)
		}
	}
	return callType
}

func (s *scanner) createdAddress(dst *evm.Address) (found bool) {
	for key := range s.members {
		if string(key) == "address" {
			found = s.addressInto(dst) != nil
		} else {
			s.skip()
		}
	}
	return found
}

// flatTree checks that flat frames make whole trees: each frame must be the next one that its parent announced.
type flatTree struct {
	txHash evm.Hash
	// open has the frame that was listed last and those above it, outermost first.
	open []openFrame
	// listed is the place of the frame that is being taken.
	listed treePlace
}

type openFrame struct{ announced, seen uint64 }

func (t *flatTree) takeListed(txHash evm.Hash) bool {
	path := t.listed.path
	if len(path) > len(t.open) || len(path) > maxDepth || !t.closeFrom(len(path)) {
		return false
	}

	if len(path) == 0 {
		t.txHash = txHash
	} else {
		t.open[len(path)-1].seen++
	}
	for level, index := range path {
		if index+1 != t.open[level].seen {
			return false
		}
	}

	t.open = append(t.open, openFrame{announced: t.listed.subtraces})
	return txHash == t.txHash
}

// closeFrom ends the open frames from a depth down, and reports whether each has had all that it announced.
func (t *flatTree) closeFrom(depth int) bool {
	for _, f := range t.open[depth:] {
		if f.seen != f.announced {
			return false
		}
	}
	t.open = t.open[:depth]
	return true
}
