package source_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/core/types"

	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer/decode"
	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/source"
)

// contractsNest has a contract for each text, which holds its further keys. In those, @1 to @9 stand for addresses.
func contractsNest(t *testing.T, contracts ...string) *nest.Nest {
	text := "[nest]\nname = 'n'\nchain = 'c'\nchain_id = 5\n"
	for i, keys := range contracts {
		text += fmt.Sprintf("[[contracts]]\nalias = 'c%d'\nabi = 'a.json'\n%s\n", i, keys)
	}
	text = strings.ReplaceAll(text, "@", "0x"+strings.Repeat("0", 39))

	const events = `["event Sent(address indexed from, address indexed to)", "event Paused()"]`
	return Must(nest.Load(nest.Bundle{"nest.toml": text, "a.json": events}))(t)
}

func TestRequestsFollowListsEndsAndFilters(t *testing.T) {
	t.Parallel()
	const toNine = "{event = 'Sent', args = {to = '@9'}}"
	for name, c := range map[string]struct{ contracts, want []string }{
		"contracts share a request": {
			[]string{"address = ['@3', '@1']", "address = '@2'\nstart_block = 15"},
			[]string{"10-20 of [1 2 3], 2 events"},
		},
		"a contract is not asked about after its end": {
			[]string{"address = '@1'\nend_block = 9", "address = '@2'\nend_block = 12", "address = '@3'\nend_block = 20", "address = '@4'"},
			[]string{"10-12 of [2], 2 events", "10-20 of [3 4], 2 events"},
		},
		"each filter is a request": {
			[]string{"filters = [" + toNine + ", {event = 'Sent', args = {from = ['@8', '@7']}}]"},
			[]string{"10-20 of [], 1 events, topic 2 in [9]", "10-20 of [], 1 events, topic 1 in [7 8]"},
		},
		"a neighbour does not undo a filter": {
			[]string{"address = '@1'\nfilters = [" + toNine + ", {event = 'Paused'}]", "address = '@2'"},
			[]string{"10-20 of [1], 1 events, topic 2 in [9]", "10-20 of [1], 1 events", "10-20 of [2], 2 events"},
		},
	} {
		var got []string
		for _, f := range source.Filters(contractsNest(t, c.contracts...), 10, 20) {
			text := fmt.Sprintf("%d-%d of %v, %d events", f.From, f.To, numbers(f.Addresses), len(f.Topics))
			for i, values := range f.Args {
				if len(values) > 0 {
					text += fmt.Sprintf(", topic %d in %v", i+1, numbers(values))
				}
			}
			got = append(got, text)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: %q", name, got)
		}
	}
}

// numbers returns the last byte of each address or topic.
func numbers[T interface{ Bytes() []byte }](values []T) []int {
	var all []int
	for _, value := range values {
		all = append(all, int(value.Bytes()[len(value.Bytes())-1]))
	}
	return all
}

func TestEvidenceIsSelectedAsLogsAre(t *testing.T) {
	t.Parallel()
	n := contractsNest(t, "address = ['@1', '@2']\nend_block = 12\nfilters = [{event = 'Sent', args = {to = '@9'}}]")
	family := decode.NewFamily(n)
	selection := source.Selection{Interests: source.Of(n, family).Logs(), Family: family}

	for _, c := range []struct {
		block       uint64
		emitter, to byte
		selected    bool
	}{
		{block: 12, emitter: 2, to: 9, selected: true},
		{block: 13, emitter: 2, to: 9},
		{block: 12, emitter: 3, to: 9},
		{block: 12, emitter: 2, to: 8},
	} {
		log := evm.Log{Block: c.block, Address: common.BytesToAddress([]byte{c.emitter}), NumTopics: 3}
		log.Topics[0] = n.Sources[0].Events[0].ID
		log.Topics[2] = common.BytesToHash([]byte{c.to})
		bloom := evm.Bloom(types.CreateBloom(&types.Receipt{Logs: []*types.Log{{Address: log.Address, Topics: log.Topics[:3]}}}))

		if selection.Has(&log) != c.selected || selection.MayBeIn(c.block, &bloom) != c.selected {
			t.Errorf("%+v: the log is selected: %t; the bloom suggests one: %t", c, selection.Has(&log), selection.MayBeIn(c.block, &bloom))
		}
	}
}
