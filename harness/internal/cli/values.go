package cli

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/mynah-indexer/mynah/indexer"
)

// number is a flag's value that is written 19000000, 19_000_000, 19,000,000 or 0x121eac0.
type number struct {
	// value is nil while the flag has neither a default nor a given value.
	value *uint64
	set   func(uint64)
}

// numberFlag declares a number whose default is the one that into holds.
func numberFlag(cmd *cobra.Command, into *uint64, name, usage string) {
	cmd.Flags().Var(&number{value: into, set: func(v uint64) { *into = v }}, name, usage)
}

// blockFlag declares a number that stays nil unless it is given.
func blockFlag(cmd *cobra.Command, into **uint64, name, usage string) {
	cmd.Flags().Var(&number{set: func(v uint64) { *into = &v }}, name, usage)
}

var (
	decimal = regexp.MustCompile(`^(\d+(_\d+)*|\d{1,3}(,\d{3})+)$`)

	errNumber = errors.New("expected a whole number such as 19000000, 19_000_000 or 0x121eac0")
)

func (n *number) Set(text string) error {
	value, err := parseNumber(text)
	if err != nil || value > indexer.MaxBlock {
		return errNumber
	}

	n.value = &value
	n.set(value)
	return nil
}

func parseNumber(text string) (uint64, error) {
	if digits, isHex := strings.CutPrefix(strings.ToLower(text), "0x"); isHex {
		return strconv.ParseUint(digits, 16, 64)
	}
	if !decimal.MatchString(text) {
		return 0, errNumber
	}

	digits := strings.NewReplacer("_", "", ",", "").Replace(text)
	return strconv.ParseUint(digits, 10, 64)
}

func (n *number) Type() string { return "number" }

func (n *number) String() string {
	if n.value == nil {
		return ""
	}
	return strconv.FormatUint(*n.value, 10)
}

// size is a flag's value that is written 256MB or 2GiB.
type size uint64

func (s *size) Set(text string) error {
	value, err := humanize.ParseBytes(text)
	if err != nil || value == 0 {
		return errors.New("expected a size such as 256MB or 2GiB")
	}
	*s = size(value)
	return nil
}

func (s *size) Type() string { return "size" }

func (s *size) String() string {
	if *s == 0 {
		return ""
	}
	return humanize.IBytes(uint64(*s))
}

// latency is the value of --latency, which is written 50ms or recorded.
type latency struct {
	fixed    time.Duration
	recorded bool
}

func (l *latency) add(cmd *cobra.Command) {
	cmd.Flags().Var(l, "latency", "delay each answer by a time such as 50ms, or with \"recorded\" by the time that it took on the tape")
}

func (l *latency) Set(text string) error {
	if text == "recorded" {
		*l = latency{recorded: true}
		return nil
	}

	fixed, err := time.ParseDuration(text)
	if err != nil || fixed < 0 {
		return errors.New(`expected a time such as 50ms, or "recorded"`)
	}
	*l = latency{fixed: fixed}
	return nil
}

func (l *latency) Type() string { return "time" }

func (l *latency) String() string {
	switch {
	case l.recorded:
		return "recorded"
	case l.fixed == 0:
		return "0"
	default:
		return l.fixed.String()
	}
}
