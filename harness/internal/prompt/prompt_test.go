package prompt_test

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mynah-indexer/mynah/harness/internal/prompt"
	. "github.com/mynah-indexer/mynah/harness/testkit"
)

const arrowUp = "\x1b[A"

// converse types some keys, and returns the statements that were run and all that was shown.
func converse(t *testing.T, history, keys string) (statements []string, screen string) {
	p := prompt.Prompt{
		Names:       []string{"token__transfer", "token__approval", "to", "value"},
		HistoryFile: history,
		Answer:      func(_ context.Context, statement string, _ io.Writer) { statements = append(statements, statement) },
	}
	var out strings.Builder
	Check(t, p.Run(t.Context(), strings.NewReader(keys), &out))
	return statements, out.String()
}

func TestAStatementEndsAtItsSemicolon(t *testing.T) {
	t.Parallel()
	got, _ := converse(t, "", "\rSELECT 1,\rabandoned\x03SELECT 'a;\rb' -- c;\r; -- done\rexit\rSELECT 3;\r")
	if want := []string{"SELECT 'a;\nb' -- c;\n; -- done"}; !slices.Equal(got, want) {
		t.Errorf("%q", got)
	}
}

func TestTabCompletesNamesAndListsChoices(t *testing.T) {
	t.Parallel()
	got, screen := converse(t, "", "sel\t \"t\t, va\t fr\t tok\t\tt\t;\r")
	if want := []string{`SELECT "to", value FROM token__transfer;`}; !slices.Equal(got, want) {
		t.Errorf("%q", got)
	}
	if !strings.Contains(screen, "token__approval  token__transfer") {
		t.Errorf("no choices were listed: %q", screen)
	}
}

func TestHistoryOutlastsTheConversation(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "state", "history")
	converse(t, file, "SELECT\r1;\rSELECT 2;\r")

	got, _ := converse(t, file, arrowUp+arrowUp+"\r")
	if want := []string{"SELECT 1;"}; !slices.Equal(got, want) {
		t.Errorf("%q", got)
	}
}

func TestCtrlCStopsOnlyTheStatement(t *testing.T) {
	t.Parallel()
	var causes []error
	p := prompt.Prompt{Answer: func(ctx context.Context, statement string, _ io.Writer) {
		if statement == "slow;" {
			<-ctx.Done()
		}
		causes = append(causes, context.Cause(ctx))
	}}

	Check(t, p.Run(t.Context(), strings.NewReader("slow;\r\x03quick;\r"), io.Discard))
	if len(causes) != 2 || !errors.Is(causes[0], prompt.ErrCancelled) || causes[1] != nil {
		t.Errorf("%v", causes)
	}
}
