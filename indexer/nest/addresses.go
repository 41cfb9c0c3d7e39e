package nest

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"

	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/userfile"
)

// maxListed bounds a list of addresses or of a filter's values, all of which are sent for every window.
const maxListed = 100_000

// ParseAddress reads an address in any letter case.
func ParseAddress(text string) (evm.Address, error) {
	text = strings.TrimSpace(text)
	if !common.IsHexAddress(text) {
		return evm.Address{}, fmt.Errorf("%.60q is not an address: that is 0x and 40 hex digits", text)
	}
	return common.HexToAddress(text), nil
}

func (b *builder) address(place, text string) evm.Address {
	address, err := ParseAddress(text)
	if err != nil {
		b.failf(place, "%v", err)
	}
	return address
}

// addresses reads a key that takes an address, the name of a file of them, or a
// list of either. It returns them sorted, and also as a bundle is to have them, with no file to read.
func (b *builder) addresses(place string, value any) (sorted []evm.Address, portable any) {
	items, places := oneOrMany(place, value)
	if len(items) == 0 {
		b.failf(place, "the list of addresses is empty")
	}

	for i, item := range items {
		text, isText := item.(string)
		switch {
		case !isText:
			b.failf(places[i], "an address must be text in quotes")
		case namesFile(text):
			sorted = append(sorted, b.readAddresses(places[i], withSlashes(text))...)
		default:
			sorted = append(sorted, b.address(places[i], text))
		}
	}

	slices.SortFunc(sorted, evm.Address.Cmp)
	sorted = slices.Compact(sorted)
	if len(sorted) > maxListed {
		b.failf(place, "there are %d addresses, and a list may have %d", len(sorted), maxListed)
	}

	if len(sorted) == 1 {
		return sorted, hexutil.Encode(sorted[0][:])
	}
	list := make([]any, len(sorted))
	for i := range sorted {
		list[i] = hexutil.Encode(sorted[i][:])
	}
	return sorted, list
}

// namesFile tells the name of a file from an address, even a mistyped one.
func namesFile(text string) bool {
	text = strings.ToLower(strings.TrimSpace(text))
	meantAsAddress := text == "" || strings.HasPrefix(text, "0x") || common.IsHexAddress(text)
	return !meantAsAddress || strings.ContainsAny(strings.Trim(text, "."), `./\`)
}

func (b *builder) readAddresses(place, file string) []evm.Address {
	data, err := b.nest.files.Read(file)
	if err != nil {
		b.failf(place, "%.60q is not an address, and cannot be read as a file of them: %v", file, err)
		return nil
	}

	addresses, line, err := parseAddressFile(string(data))
	if err != nil {
		b.failf(place, "%v", &userfile.Error{File: b.nest.files.Path(file), Line: line, Err: err})
	}
	return addresses
}

var (
	wordPattern = regexp.MustCompile(`[\pL\pN.+_-]+`)
	// nearMissPattern matches what was surely meant as an address: one with a slip in
	// it, one that a spreadsheet has turned into a number, or a name of the ENS.
	nearMissPattern = regexp.MustCompile(`(?i)^(0x.{30,50}|[0-9a-f]{30,50}|[0-9.]+e\+\d\d|.+\.eth)$`)
	commentPattern  = regexp.MustCompile(`(^|\s)(#|//).*`)
)

// parseAddressFile reads a JSON array of addresses, or text with one address on
// each line. A line may have other columns, and a heading may come first.
// Whatever could hide a missing or an unwanted address is refused, with its line.
func parseAddressFile(text string) (addresses []evm.Address, line int, err error) {
	if strings.HasPrefix(strings.TrimSpace(text), "[") {
		addresses, err = parseAddressArray(text)
		return addresses, 0, err
	}

	// lineCount counts the lines that have more than a comment, and filledLines those with an address.
	lineCount := 0
	filledLines := 0
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n")
	for i, content := range lines {
		words := wordPattern.FindAllString(commentPattern.ReplaceAllString(content, ""), -1)
		if len(words) == 0 {
			continue
		}
		lineCount++

		found, err := addressesAmong(words)
		switch {
		case err != nil:
			return nil, i + 1, err
		case len(found) == 0 && filledLines > 0:
			return nil, i + 1, errors.New("the line has no address; put # before a comment")
		case len(found) == 0:
			continue
		}

		// One line may list them all, but in a table it is not clear which column is meant.
		filledLines++
		addresses = append(addresses, found...)
		if lineCount > 1 && len(addresses) > filledLines {
			return nil, i + 1, errors.New("the file has several lines, and more than one address on a line; keep only one column of addresses")
		}
	}

	if len(addresses) == 0 {
		return nil, 0, errNoAddress
	}
	return addresses, 0, nil
}

var errNoAddress = errors.New("the file has no address")

func addressesAmong(words []string) ([]evm.Address, error) {
	var found []evm.Address
	var nearMiss string
	for _, word := range words {
		hasPrefix := strings.HasPrefix(strings.ToLower(word), "0x")
		switch {
		// Forty decimal digits are an amount.
		case common.IsHexAddress(word) && (hasPrefix || strings.Trim(word, "0123456789") != ""):
			found = append(found, common.HexToAddress(word))
		case !nearMissPattern.MatchString(word):
		case hasPrefix:
			_, err := ParseAddress(word)
			return nil, err
		default:
			nearMiss = word
		}
	}

	// Beside an address, a name or a number is only another column.
	if len(found) == 0 && nearMiss != "" {
		return nil, fmt.Errorf("%.60q is not an address: that is 0x and 40 hex digits", nearMiss)
	}
	return found, nil
}

func parseAddressArray(text string) ([]evm.Address, error) {
	var written []string
	if err := json.Unmarshal([]byte(text), &written); err != nil {
		return nil, fmt.Errorf("it starts with [ but is not a JSON array of addresses: %w", err)
	}
	if len(written) == 0 {
		return nil, errNoAddress
	}

	addresses := make([]evm.Address, len(written))
	for i := range written {
		address, err := ParseAddress(written[i])
		if err != nil {
			return nil, err
		}
		addresses[i] = address
	}
	return addresses, nil
}
