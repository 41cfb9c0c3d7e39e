package nest

import (
	"slices"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

// Recipes is what a dataset remembers of a nest, so that it can tell which of its tables suit another.
type Recipes struct {
	Tables map[string]Recipe `json:"tables"`
	// Children hashes all that decides the factories' children.
	Children string `json:"children"`
	// Called has a hash for each contract whose calls are kept in calls_raw.
	Called     []string `json:"called,omitempty"`
	FirstBlock uint64   `json:"first_block"`
}

// Recipe is how one table's rows are made.
type Recipe struct {
	// Hash is the same in two nests only if the table has the same rows in both.
	Hash string `json:"hash"`
	// Raw marks a table of what other tables could not decode, which changes whenever they do.
	Raw bool `json:"raw,omitempty"`
	// Topic and Declaration are those of the table's event, if it has one.
	Topic       evm.Hash `json:"topic,omitzero"`
	Declaration string   `json:"declaration,omitempty"`
}

// Recipes returns the recipes of all tables.
func (n *Nest) Recipes() Recipes {
	all := Recipes{Tables: map[string]Recipe{}, FirstBlock: n.FirstBlock()}
	for _, table := range n.Tables {
		var f facts
		n.addRecipe(table, &f)

		recipe := Recipe{Hash: f.hash(), Raw: table == n.LogsRaw || table == n.CallsRaw}
		if _, event := n.eventOf(table); event != nil {
			recipe.Topic = event.ID
			recipe.Declaration = event.Declaration()
		}
		all.Tables[table.Name] = recipe
	}

	for _, s := range n.Sources {
		if s.Called && s.AnySelector {
			var origin facts
			n.addOrigin(s, &origin)
			all.Called = append(all.Called, origin.hash())
		}
	}

	var children facts
	for _, factory := range n.Factories {
		n.addOrigin(factory.Template, &children)
	}
	all.Children = children.hash()
	return all
}

// addRecipe adds the facts that decide one table's rows. If no kind says which those are, all of the nest's may.
func (n *Nest) addRecipe(table *rows.Schema, f *facts) {
	f.add("chain", n.ChainID)
	f.addColumns(table)
	for i, r := range revisions {
		if r.version <= n.rules && r.affects(n) && (r.reaches == nil || r.reaches(n, table)) {
			f.add("revision", table.Name, i)
		}
	}

	for _, k := range kinds {
		if k.recipe == nil {
			continue
		}
		if input, owns := k.recipe(n, table, f); owns {
			if input != nil {
				n.addRecipe(input, f)
			}
			return
		}
	}
	n.addRowFacts(f)
}

// addAbout adds those of a kind's facts whose subject, which is their second word, is one name.
func (f *facts) addAbout(subject string, identify func(*Nest, *facts), n *Nest) {
	var all facts
	identify(n, &all)
	for _, line := range all.lines {
		if strings.Fields(line)[1] == subject {
			f.lines = append(f.lines, line)
		}
	}
}

// addOrigin adds all that decides which addresses and blocks belong to a contract or a template.
func (n *Nest) addOrigin(s *Source, f *facts) {
	ancestors := []*Source{s}
	for i := 0; i < len(ancestors); i++ {
		s := ancestors[i]
		f.add("origin", s.Name, s.Template, s.addressText(), s.Start, s.End)

		for _, factory := range n.Factories {
			if factory.Template != s {
				continue
			}
			f.add("parent", s.Name, factory.Watch.Name, factory.Event.Declaration(), factory.Param, factory.Fields, factory.Start, factory.Filters)
			if !slices.Contains(ancestors, factory.Watch) {
				ancestors = append(ancestors, factory.Watch)
			}
		}
	}
}

// eventOf returns the event whose table this is, if any, and its source.
func (n *Nest) eventOf(table *rows.Schema) (*Source, *Decoded) {
	for _, s := range n.Sources {
		for _, event := range s.Events {
			if event.Table == table {
				return s, event
			}
		}
	}
	return nil, nil
}

func recipeOfEvents(n *Nest, table *rows.Schema, f *facts) (input *rows.Schema, owns bool) {
	for _, s := range n.Sources {
		for _, event := range s.Events {
			if table == event.Table || table == n.LogsRaw {
				n.addOrigin(s, f)
				event.identify(f)
				owns = true
			}
		}
	}
	return nil, owns
}

func recipeOfBlocks(n *Nest, table *rows.Schema, _ *facts) (input *rows.Schema, owns bool) {
	return nil, table == n.Blocks || table == n.Transactions && !n.OnlyForEvents
}

func recipeOfCalldata(n *Nest, table *rows.Schema, f *facts) (input *rows.Schema, owns bool) {
	for _, s := range n.Sources {
		if s.Called && table == n.CallsRaw {
			n.addOrigin(s, f)
			f.add("called", s.Name, s.AnySelector)
		}

		for _, function := range s.Functions {
			if table == function.Table || table == n.CallsRaw {
				n.addOrigin(s, f)
				function.identify(f)
				owns = true
			}
		}
	}
	return nil, owns || table == n.CallsRaw
}

func recipeOfCalls(n *Nest, table *rows.Schema, f *facts) (input *rows.Schema, owns bool) {
	for _, call := range slices.Concat(n.Samples, n.rowCalls()) {
		if call.Table == table {
			f.addAbout(table.Name, identifyCalls, n)
			return call.On, true
		}
	}
	return nil, false
}

// recipeOfDocuments gives a table of documents and that of their typed rows one recipe, since each can make the other fail.
func recipeOfDocuments(n *Nest, table *rows.Schema, f *facts) (input *rows.Schema, owns bool) {
	for _, d := range n.documents() {
		if table != d.Table && table != d.Rows {
			continue
		}

		f.addAbout(d.Table.Name, identifyDocuments, n)
		if d.Rows != nil {
			f.addColumns(d.Rows)
		}
		return d.On, true
	}
	return nil, false
}
