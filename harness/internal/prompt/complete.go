package prompt

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/query"
	"github.com/mynah-indexer/mynah/reports"
)

// maxListed is how many candidates Tab shows.
const maxListed = 40

var (
	keywords = strings.Fields(`SELECT FROM WHERE GROUP ORDER BY HAVING LIMIT JOIN LEFT USING UNION DISTINCT WITH AS AND OR NOT BETWEEN
		CASE WHEN THEN ELSE END OVER PARTITION FILTER DESC INTERVAL DESCRIBE SUMMARIZE EXPLAIN PIVOT SHOW TABLES`)
	// reserved holds the names that events often have and that SQL takes only in quotes.
	reserved = []string{"from", "to", "order", "group", "end", "limit", "offset", "table", "default", "in", "on"}

	lastWord  = regexp.MustCompile(`"?\w*$`)
	plainName = regexp.MustCompile(`^[A-Za-z_]\w*$`)
)

type completer struct {
	words []string
	out   io.Writer
}

func newCompleter(names []string, out io.Writer) completer {
	words := slices.Clone(keywords)
	for _, name := range names {
		if !plainName.MatchString(name) || slices.Contains(reserved, strings.ToLower(name)) {
			name = query.QuoteName(reports.Printable(name))
		}
		words = append(words, name)
	}

	slices.Sort(words)
	return completer{words: slices.Compact(words), out: out}
}

// complete extends the word before the cursor as far as its candidates agree. If that adds nothing, it lists them.
func (c completer) complete(line string, cursor int, key rune) (newLine string, newCursor int, isChanged bool) {
	if key != '\t' {
		return "", 0, false
	}
	typed := lastWord.FindString(line[:cursor])

	var candidates []string
	for _, word := range c.words {
		if strings.HasPrefix(strings.ToLower(word), strings.ToLower(typed)) {
			candidates = append(candidates, word)
		}
	}
	if typed == "" || len(candidates) == 0 {
		return "", 0, false
	}

	shared := candidates[0]
	for _, word := range candidates {
		for !strings.HasPrefix(strings.ToLower(word), strings.ToLower(shared)) {
			shared = shared[:len(shared)-1]
		}
	}
	if len(shared) == len(typed) && len(candidates) > 1 {
		fmt.Fprintln(c.out, strings.Join(candidates[:min(len(candidates), maxListed)], "  "))
		return "", 0, false
	}

	start := line[:cursor-len(typed)] + shared
	return start + line[cursor:], len(start), true
}
