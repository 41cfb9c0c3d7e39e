package fetch

import (
	"slices"

	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/source"
)

// Kept is rows that are stored already, for a nest that has changed. Windows take them instead of fetching them.
type Kept interface {
	// Has reports whether a table's stored rows are right as they are.
	Has(*rows.Schema) bool
	// Read returns those tables' rows, and the stored logs_raw, in a batch of the new nest's tables.
	// It fails with rpc.ErrOverBudget if several blocks come to more than budget. It runs off the loop.
	Read(from, to uint64, budget int) (*rows.Batch, error)
}

// readKept reads the window's stored rows. It comes before any request, so that none is spent on a window that is too large.
func (a *assembly) readKept() error {
	kept, w := a.fetcher.options.Kept, &a.window
	if kept == nil {
		return nil
	}

	return a.fetcher.loop.Do(func() (err error) {
		a.kept, err = kept.Read(w.From, w.To, w.Budget())
		return err
	})
}

// addKeptLogs adds the logs that the old nest could not decode. They are decoded again, by the new nest.
func (a *assembly) addKeptLogs() error {
	n, w := a.fetcher.nest, &a.window
	if a.kept == nil || n.LogsRaw == nil || a.fetcher.options.Kept.Has(n.LogsRaw) {
		return nil
	}

	raw, err := source.RawLogs(a.kept.Tables[n.TableIndex(n.LogsRaw)])
	if len(raw) > 0 {
		w.Logs = evm.MergeLogs(nil, [][]evm.Log{w.Logs, raw})
	}
	return err
}

// takeKeptRows puts the stored rows in the place of any that were decoded along with the new ones.
func (a *assembly) takeKeptRows() {
	if a.kept == nil {
		return
	}

	f := a.fetcher
	for i, table := range a.kept.Tables {
		// A source that has yet to fetch will fill all of its tables, the kept ones too.
		isStillToCome := slices.ContainsFunc(f.sources, func(s *source.Source) bool {
			return s.Fetch != nil && slices.Contains(s.Tables, table.Schema)
		})
		if f.options.Kept.Has(table.Schema) && !isStillToCome {
			a.window.Batch.Tables[i] = table
		}
	}
}
