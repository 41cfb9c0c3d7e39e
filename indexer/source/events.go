package source

import (
	"github.com/mynah-indexer/mynah/indexer/decode"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

// eventSources makes the tables of events from logs.
func eventSources(n *nest.Nest, family decode.Family) []*Source {
	events := decode.NewEvents(n, family)
	s := &Source{
		KeepLogs: events.Wanted,
		Decode:   func(w *Window) { w.tally(events.Decode(w.Logs, w.Batch)) },
	}
	if n.LogsRaw != nil {
		s.Tables = []*rows.Schema{n.LogsRaw}
	}

	for _, contract := range n.Sources {
		interest := Interest{Contract: contract, Start: contract.Start}
		for _, event := range contract.Events {
			interest.Topics = append(interest.Topics, event.ID)
			s.Tables = append(s.Tables, event.Table)
		}
		if len(interest.Topics) > 0 {
			s.Logs = append(s.Logs, interest)
		}
	}
	return []*Source{s}
}
