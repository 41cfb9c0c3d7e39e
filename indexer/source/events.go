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
		var interests []Interest
		for _, event := range contract.Events {
			interests = AddEvent(interests, contract, event.ID, event.Filters, contract.Start)
			s.Tables = append(s.Tables, event.Table)
		}
		s.Logs = append(s.Logs, interests...)
	}
	return []*Source{s}
}
