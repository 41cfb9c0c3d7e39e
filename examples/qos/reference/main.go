// Command reference prints one of the QoS example's tables as JSON Lines, worked
// out from the raw documents of the tape that MYNAH_TAPE names. Run it in the
// nest's folder:
//
//	go run ./reference indexer_days
package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/mynah-indexer/mynah/examples/qos/reference/figures"
	"github.com/mynah-indexer/mynah/parity"
)

var tableNames = []string{"indexer_days", "served_shares", "gateway_days", "indexer_grades", "grade_losses"}

func main() {
	if len(os.Args) != 2 || !slices.Contains(tableNames, os.Args[1]) {
		fmt.Fprintln(os.Stderr, "usage: reference", strings.Join(tableNames, "|"))
		os.Exit(2)
	}
	if err := printTable(os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, "reference:", err)
		os.Exit(1)
	}
}

func printTable(name string) error {
	publishers, err := readPublishers()
	if err != nil {
		return err
	}
	source, from, to, err := parity.OpenSource(os.Getenv("MYNAH_TAPE"))
	if err != nil {
		return fmt.Errorf("MYNAH_TAPE: %w", err)
	}
	tables, err := figures.Figures(source, from, to, publishers)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(os.Stdout)
	encoder := json.NewEncoder(out)
	for _, row := range tables[name] {
		if err := encoder.Encode(row); err != nil {
			return err
		}
	}
	return out.Flush()
}

func readPublishers() ([]string, error) {
	text, err := os.ReadFile("nest.toml")
	if err != nil {
		return nil, err
	}
	var nest struct {
		IPFS []struct {
			Senders []string `toml:"senders"`
		} `toml:"ipfs"`
	}
	if err := toml.Unmarshal(text, &nest); err != nil {
		return nil, fmt.Errorf("nest.toml: %w", err)
	}
	if len(nest.IPFS) == 0 || len(nest.IPFS[0].Senders) == 0 {
		return nil, errors.New("nest.toml: the first [[ipfs]] entry must list senders")
	}
	return nest.IPFS[0].Senders, nil
}
