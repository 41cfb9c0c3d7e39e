package query_test

import (
	"path/filepath"
	"strings"
	"testing"

	. "github.com/mynah-indexer/mynah/harness/testkit"
)

// TestStatements runs the files in testdata against the rows of moves. Each paragraph is a
// statement and then a line that starts with "=", for its answer, or with "!", for a part of its refusal.
// In both, T, MAX, MAX-1, ALICE, alice and bob stand for the table and for the constants of those names.
func TestStatements(t *testing.T) {
	t.Parallel()
	expand := strings.NewReplacer(" T ", " token__move ", " T\n", " token__move\n", " T)", " token__move)", " T,", " token__move,",
		"MAX-1", nextToMax, "MAX", maxUint, "ALICE", aliceChecksummed, "alice", alice, "bob", bob)

	for _, file := range Must(filepath.Glob("testdata/*.txt"))(t) {
		t.Run(filepath.Base(file), func(t *testing.T) {
			t.Parallel()
			p := newProject(t, moves)

			for paragraph := range strings.SplitSeq(expand.Replace(string(ReadFile(t, file))), "\n\n") {
				paragraph = strings.TrimSpace(paragraph)
				last := strings.LastIndex(paragraph, "\n")
				statement, expected := paragraph[:last], strings.TrimSpace(paragraph[last+2:])

				if paragraph[last+1] == '!' {
					p.wantRefusal(statement, expected)
				} else {
					p.want(statement, expected)
				}
			}
		})
	}
}
