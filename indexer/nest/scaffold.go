package nest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/abi"
	"github.com/mynah-indexer/mynah/indexer/evm"
)

// Scaffold describes a first nest for one contract.
type Scaffold struct {
	Alias      string
	Chain      Chain
	Address    evm.Address
	StartBlock uint64
	ABI        *abi.ABI
	RPCURLs    []string
}

const scaffoldTemplate = `[nest]
name = %[1]q
chain = %[2]q
chain_id = %[3]d
# Endpoints without a key can go here. Give those with a key by --rpc or MYNAH_RPC.
rpc_urls = %[4]s

[[contracts]]
alias = %[1]q
address = %[5]q
abi = "abis/%[1]s.json"
start_block = %[6]d
%[7]s`

// Files returns the nest's files.
func (s Scaffold) Files() (Bundle, error) {
	if !identifierPattern.MatchString(s.Alias) {
		return nil, fmt.Errorf("the alias %q becomes a name in SQL: use letters, digits and _", s.Alias)
	}
	events, err := s.eventsKey()
	if err != nil {
		return nil, err
	}

	var indented bytes.Buffer
	if err := json.Indent(&indented, s.ABI.JSON, "", "  "); err != nil {
		return nil, err
	}
	urls, err := json.Marshal(append([]string{}, s.RPCURLs...))
	if err != nil {
		return nil, err
	}

	return Bundle{
		configFile:                  fmt.Sprintf(scaffoldTemplate, s.Alias, s.Chain.Name, s.Chain.ID, urls, s.Address.Hex(), s.StartBlock, events),
		"abis/" + s.Alias + ".json": indented.String() + "\n",
	}, nil
}

// eventsKey returns the lines about events. They list the events only if the nest would be refused with all of them.
func (s Scaffold) eventsKey() (string, error) {
	var leftOut, usable []string
	for _, unusable := range unusableEntries(s.ABI, "event") {
		leftOut = append(leftOut, fmt.Sprintf("%.80q cannot be indexed: %v", unusable.Name, unusable.Err))
	}

	events := namedEvents(s.ABI)
	for _, event := range events {
		switch {
		case event.Defect != nil:
		case clashingEvent(event, events) != nil:
			leftOut = append(leftOut, fmt.Sprintf("%q looks like another event on the chain, so only one of them can be listed", event.Declaration()))
		default:
			usable = append(usable, event.Declaration())
		}
	}

	switch {
	case len(usable) == 0 && len(leftOut) > 0:
		return "", errors.New("the ABI has no event that can be indexed: " + strings.Join(leftOut, "; "))
	case len(usable) == 0:
		return "", errors.New("the ABI has no event that can be indexed; for a proxy, give the ABI of its implementation")
	case len(leftOut) == 0:
		return fmt.Sprintf("# Every event is indexed unless some are listed:\n# events = [%q]\n", events[0].Name), nil
	default:
		return fmt.Sprintf("# %s.\nevents = [\n  \"%s\",\n]\n", strings.Join(leftOut, ".\n# "), strings.Join(usable, "\",\n  \"")), nil
	}
}
