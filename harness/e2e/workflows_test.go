package e2e

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	. "github.com/mynah-indexer/mynah/harness/testkit"
)

// go.mod names the oldest Go that builds mynah. A workflow that took its version from there would leave out every later fix.
func TestWorkflowsBuildWithTheLatestPatchOfGo(t *testing.T) {
	t.Parallel()
	release := regexp.MustCompile(`(?m)^go (\d+\.\d+)`).FindSubmatch(ReadFile(t, "../../go.mod"))[1]
	wanted := regexp.MustCompile(`go-version: ` + regexp.QuoteMeta(string(release)) + `\.x\s+check-latest: true`)

	steps := 0
	for _, path := range Must(filepath.Glob("../../.github/workflows/*.yml"))(t) {
		text := string(ReadFile(t, path))
		setups := strings.Count(text, "actions/setup-go@")
		if len(wanted.FindAllString(text, -1)) != setups {
			t.Errorf("%s should set up Go with %s", path, wanted)
		}
		steps += setups
	}
	if steps == 0 {
		t.Error("no workflow sets up Go")
	}
}
