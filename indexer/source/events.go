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
		Logs:     eventLogs(n),
		KeepLogs: events.Wanted,
		Decode:   func(w *Window) { w.tally(events.Decode(w.Logs, w.Batch)) },
	}
	if n.LogsRaw != nil {
		s.Tables = []*rows.Schema{n.LogsRaw}
	}

	for _, contract := range n.Sources {
		for _, event := range contract.Events {
			s.Tables = append(s.Tables, event.Table)
		}
	}
	return []*Source{s}
}

// eventLogs returns the logs of all of a nest's events.
func eventLogs(n *nest.Nest) []Interest {
	var all []Interest
	for _, contract := range n.Sources {
		var interests []Interest
		for _, event := range contract.Events {
			interests = AddEvent(interests, contract, event.ID, event.Filters, contract.Start)
		}
		all = append(all, interests...)
	}
	return all
}
