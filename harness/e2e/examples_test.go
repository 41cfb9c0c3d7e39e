package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	. "github.com/mynah-indexer/mynah/harness/testkit"
)

// runExample runs the commands in an example's README, in a copy of its folder.
func runExample(t *testing.T, name string, edit *strings.Replacer) (dir, output string) {
	dir = t.TempDir()
	Check(t, os.CopyFS(dir, os.DirFS("../../examples/"+name)))
	if name == "qos" { // the copy is outside the module, so `go run` would not work there
		Must(exec.CommandContext(t.Context(), "go", "build", "-o", dir+"/figures", "../../examples/qos/reference").Output())(t)
		// Each table of the reference is also kept, as NAME.json.
		rewrite(t, dir+"/parity.toml", `"go", "run", "./reference"`, `"sh", "-c", "./figures $0 >$0.json && cat $0.json"`)
	}
	return dir, RunScript(t, dir, nil, edit.Replace(ShellBlocks(t, dir+"/README.md")))
}

func rewrite(t Failer, file, old, replacement string) {
	text := string(ReadFile(t, file))
	if !strings.Contains(text, old) {
		t.Fatalf("%s lacks %s", file, old)
	}
	Check(t, os.WriteFile(file, []byte(strings.ReplaceAll(text, old, replacement)), 0o644))
}

func TestExamplesRunAsTheirReadmesSay(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"erc20", "uniswap-v2", "calls"} {
		if _, out := runExample(t, name, strings.NewReplacer()); !strings.Contains(out, "5 rows, as of block") || !strings.Contains(out, "PASS    check") {
			t.Error(out)
		}
	}
}

func TestADayOfQoSMatchesItsReference(t *testing.T) {
	t.Parallel()
	scale := QuickOrFull("--scale 0.02", "--scale 1")
	dir, out := runExample(t, "qos", strings.NewReplacer("--scale 0.05", scale))
	if t.Log(out[strings.LastIndex(out, "parity (")+1:]); !strings.Contains(out, "PASS    parity with indexer_days") {
		t.Fatal(out)
	}
	if got := mynah(t, 0, "sql", "--dir", dir, "--format", "csv", "SELECT day, settled, attempt_buckets BETWEEN 280 AND 287 FROM days ORDER BY day"); !strings.HasSuffix(got, "\n2026-01-01,true,true\n2026-01-02,false,false\n") {
		t.Error(got)
	}
	for _, view := range []string{"indexer_grades", "grade_losses"} {
		if !strings.Contains(out, "PASS    parity with "+view) {
			t.Fatal(out)
		}
	}

	// From here on the reference's rows come from those kept files, so that it need not read the tape for each mistake.
	var references []string
	for _, view := range []string{"indexer_days", "indexer_grades"} {
		entry := regexp.MustCompile(`\[\[references]]\nname = "` + view + `"\n(.+\n)+`).FindString(string(ReadFile(t, dir+"/parity.toml")))
		references = append(references, regexp.MustCompile(`command = .*`).ReplaceAllString(entry, `file = "`+view+`.json"`))
	}
	Check(t, os.WriteFile(dir+"/parity.toml", []byte(strings.Join(references, "\n")), 0o644))
	mynah(t, 0, "parity", "--dir", dir)

	for _, mistake := range [][4]string{
		{"indexers.sql", "sum(successes) / nullif(sum(queries), 0) AS success_rate", "avg(successes / queries) AS success_rate", "differ in success_rate"},
		{"buckets.sql", "make_timestamp(bucket * 1000000)", "make_timestamp((bucket + 300) * 1000000)", "differ in queries"},
		{"grades.sql", "sqrt(freshness), queries) AS quality", "sqrt(freshness), served_share) AS quality", "differ in score"},
	} {
		file := filepath.Join(dir, "views", mistake[0])
		rewrite(t, file, mistake[1], mistake[2])
		if out := mynah(t, 1, "parity", "--dir", dir); !strings.Contains(out, mistake[3]) {
			t.Error(out)
		}
		rewrite(t, file, mistake[2], mistake[1])
	}
}

func TestEveryExampleNestLoads(t *testing.T) {
	t.Parallel()
	for _, file := range Must(filepath.Glob("../../examples/*/nest.toml"))(t) {
		mynah(t, 0, "schema", "--dir", filepath.Dir(file))
	}
}
