package reference

import (
	"maps"
	"math"
	"slices"
)

// plan is a nest made ready to give rows.
type plan struct {
	timestamps     bool
	extract        extractEntry
	emitters       []*emitter
	factories      []factory
	topLevel       topLevelCalls
	samples        []*ethCall
	derivations    []derivation
	traceAddresses map[string]bool
}

func newPlan(files map[string]string) (*plan, error) {
	n, err := parseNest(files["nest.toml"])
	if err != nil {
		return nil, err
	}

	p := &plan{timestamps: n.hasTimestamps(), extract: n.Extract}
	p.emitters, err = newEmitters(n, files)
	if err != nil {
		return nil, err
	}
	p.factories, err = newFactories(n.Factories, p.emitters)
	if err != nil {
		return nil, err
	}
	p.topLevel = newTopLevelCalls(n.Extract, p.emitters)

	p.traceAddresses = map[string]bool{}
	for _, address := range valuesOf(n.Extract.TraceAddresses) {
		p.traceAddresses[plainAddress(address)] = true
	}

	return p, p.planCallsAndDocuments(n)
}

func (p *plan) planCallsAndDocuments(n *nest) (err error) {
	shapes := p.chainShapes()
	var pending []derivation
	for _, entry := range n.Calls {
		call, err := newEthCall(n, entry)
		if err != nil {
			return err
		}
		if entry.On != "" {
			pending = append(pending, derivation{deriver: call, on: entry.On})
			continue
		}

		made, err := call.place(blockColumns)
		if err != nil {
			return err
		}
		maps.Copy(shapes, made)
		p.samples = append(p.samples, call)
	}

	for _, entry := range n.IPFS {
		pending = append(pending, derivation{deriver: documents{entry: entry, rules: n.rules()}, on: entry.On})
	}

	p.derivations, err = orderDerivations(pending, shapes)
	return err
}

func (p *plan) readsLogs() bool {
	return len(p.factories) > 0 || slices.ContainsFunc(p.emitters, func(e *emitter) bool { return len(e.events) > 0 })
}

// readsBodies reports whether the transactions of every block are needed.
func (p *plan) readsBodies() bool {
	listsAll := (p.extract.Transactions || p.extract.Receipts) && !p.extract.OnlyForEvents
	return listsAll || p.extract.TopLevelCalls || p.readsTraces()
}

// nextWithoutLogs is the first block from the given one on that may have rows although it has no log.
func (p *plan) nextWithoutLogs(block uint64) uint64 {
	if p.extract.Blocks || p.readsBodies() {
		return block
	}

	next := uint64(math.MaxUint64)
	for _, call := range p.samples {
		next = min(next, call.nextSample(block))
	}
	return next
}

// fill adds all of a block's rows, each table after the one that it reads.
func (p *plan) fill(b *blockRows, logs []*chainLog) error {
	if err := p.addEvents(b, logs); err != nil {
		return err
	}
	if p.extract.Blocks {
		if err := b.addHeader(); err != nil {
			return err
		}
	}
	if p.readsBodies() || p.extract.OnlyForEvents && len(b.logged) > 0 {
		if err := p.addBody(b); err != nil {
			return err
		}
	}

	for _, call := range p.samples {
		if err := call.addSample(b); err != nil {
			return err
		}
	}

	for _, d := range p.derivations {
		for _, origin := range b.tables[d.on] {
			if err := d.deriver.addFor(b, origin, d.onShape); err != nil {
				return err
			}
		}
	}
	return nil
}
