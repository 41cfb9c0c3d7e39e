package userfile_test

import (
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/text/encoding/unicode"

	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer/userfile"
)

type settings struct {
	Count uint64  `toml:"count"`
	Ratio float64 `toml:"ratio"`
	Items []struct {
		Name string            `toml:"name"`
		On   bool              `toml:"on"`
		Tags []string          `toml:"tags"`
		Map  map[string]string `toml:"map"`
	} `toml:"items"`
}

func TestMistakesAreToldInTheAuthorsWords(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"cuont = 1":                          `f.toml:1: unknown key "cuont"; the nearest is "count"`,
		"count = '1'":                        "count must be a whole number",
		"ratio = '1'":                        "ratio must be a number",
		"[items]":                            "each written [[items]]",
		"[[items]]\n[[items]]\non = 'yes'":   "f.toml:3: items.on must be true or false",
		"[[items]]\ntags = [\n'a',\n\n2]":    "f.toml:5: items.tags must be text",
		"items = [{},\n{map = {key = 1}}]":   "f.toml:2: items.map.key must be text",
		"[[items]]\nname = “a”":              "use straight quotes",
		"[[items]]\nname = \"abis\\z.json\"": "write paths with /",
	} {
		_, err := userfile.DecodeTOML("f.toml", []byte(text), &settings{})
		WantError(t, err, want)
	}
}

func TestLaterMistakesComeInTheOrderOfTheirLines(t *testing.T) {
	t.Parallel()
	file := Must(userfile.DecodeTOML("f.toml", []byte("ratio = 1\n\n[[items]]\nname = 'a'"), &settings{}))(t)
	Check(t, file.Err())

	file.Failf("items.0.tags.3", "a missing key is placed at its table")
	file.Failf("ratio", "too high")
	WantError(t, file.Err(), "f.toml:1: too high\nf.toml:3: a missing key")
}

func TestReadFollowsTheByteOrderMark(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "f")
	encoded := Must(unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().Bytes([]byte("né")))(t)
	Check(t, os.WriteFile(path, encoded, 0o644))

	if got := string(Must(userfile.Read(path))(t)); got != "né" {
		t.Errorf("read %q", got)
	}
}

func TestAnAbbreviationIsNear(t *testing.T) {
	t.Parallel()
	if got := userfile.Suggest("start", []string{"alias", "start_block", "abi"}); got != `; the nearest is "start_block"` {
		t.Error(got)
	}
}
