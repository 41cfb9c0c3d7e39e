package nest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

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
rpc_urls = %[7]s

[[contracts]]
alias = %[1]q
address = %[4]q
abi = "abis/%[1]s.json"
start_block = %[5]d
# Every event is indexed unless some are listed:
# events = [%[6]q]
`

// Files returns the nest's files.
func (s Scaffold) Files() (Bundle, error) {
	if !identifier.MatchString(s.Alias) {
		return nil, fmt.Errorf("the alias %q becomes a name in SQL: use letters, digits and _", s.Alias)
	}
	events := namedEvents(s.ABI)
	if len(events) == 0 {
		return nil, errors.New("the ABI has no event that can be indexed; for a proxy, give the ABI of its implementation")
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
		configFiles[0]:              fmt.Sprintf(scaffoldTemplate, s.Alias, s.Chain.Name, s.Chain.ID, s.Address.Hex(), s.StartBlock, events[0].Name, urls),
		"abis/" + s.Alias + ".json": indented.String() + "\n",
	}, nil
}
