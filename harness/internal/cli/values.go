package cli

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/mynah-indexer/mynah/indexer/ingest"
)

// number is a flag that takes 19000000, 19_000_000, 19,000,000 or 0x121eac0.
type number struct {
	value *uint64
	set   func(uint64)
}

var decimal = regexp.MustCompile(`^(\d+(_\d+)*|\d{1,3}(,\d{3})+)$`)

func (n *number) Set(text string) error {
	digits, base := strings.NewReplacer("_", "", ",", "").Replace(text), 10
	if rest, isHex := strings.CutPrefix(strings.ToLower(text), "0x"); isHex {
		digits, base = rest, 16
	} else if !decimal.MatchString(text) {
		digits = ""
	}
	value, err := strconv.ParseUint(digits, base, 64)
	if err != nil || value > ingest.MaxBlock {
		return errors.New("expected a whole number such as 19000000, 19_000_000 or 0x121eac0")
	}
	n.value = &value
	n.set(value)
	return nil
}

func (n *number) Type() string { return "number" }

func (n *number) String() string {
	if n.value == nil {
		return ""
	}
	return strconv.FormatUint(*n.value, 10)
}

func numberFlag(cmd *cobra.Command, into *uint64, name, usage string) {
	cmd.Flags().Var(&number{into, func(v uint64) { *into = v }}, name, usage)
}

func blockFlag(cmd *cobra.Command, into **uint64, name, usage string) {
	cmd.Flags().Var(&number{nil, func(v uint64) { *into = &v }}, name, usage)
}

// size is a flag that takes 256MB or 2GiB.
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

// latency is a flag that takes 50ms or recorded.
type latency struct {
	fixed    time.Duration
	recorded bool
}

func (l *latency) Set(text string) (err error) {
	if *l = (latency{recorded: text == "recorded"}); !l.recorded {
		l.fixed, err = time.ParseDuration(text)
	}
	if err != nil || l.fixed < 0 {
		return errors.New(`expected a time such as 50ms, or "recorded"`)
	}
	return nil
}

func (l *latency) Type() string { return "time" }

func (l *latency) String() string {
	if l.recorded {
		return "recorded"
	} else if l.fixed == 0 {
		return "0"
	}
	return l.fixed.String()
}
