package nest_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer/nest"
)

const testABI = `[
{"type":"event","name":"Transfer","inputs":[{"name":"from","type":"address","indexed":true},{"name":"to","type":"address","indexed":true},{"name":"value","type":"uint256"}]},
{"type":"event","name":"QoSSet","inputs":[{"name":"Address","type":"address"},{"name":"","type":"uint8"},{"name":"tag","type":"string","indexed":true},{"name":"n_big","type":"bool"},{"name":"n","type":"int128"}]},
{"type":"event","name":"Made","inputs":[{"name":"child","type":"address"}]},
{"type":"event","name":"Made","inputs":[{"name":"child","type":"address"},{"name":"salt","type":"bytes32"}]},
{"type":"event","name":"Hidden","anonymous":true,"inputs":[]},
{"type":"function","name":"post","inputs":[{"name":"payload","type":"bytes"}]}]`

const base = `[nest]
name = "n"
chain = "mainnet"
chain_id = 1

[[contracts]]
alias = "c"
address = "0x8236a87084f8b84306f72007f36f2618a5634494"
abi = "a.json"
`

func load(config string) (*nest.Nest, error) {
	return nest.Load(nest.Bundle{"nest.toml": config, "a.json": testABI})
}

func columns(n *nest.Nest) map[string]string {
	tables := map[string]string{}
	for _, table := range n.Tables {
		var names []string
		for _, f := range table.Fields[len(nest.PositionFields(table)):] {
			names = append(names, f.Name+":"+string(f.Type))
		}
		tables[table.Name] = strings.Join(names, " ")
	}
	return tables
}

func TestPublishedNestsLoad(t *testing.T) {
	t.Parallel()
	var tables []string
	for _, dir := range Corpus(t, "nests/*") {
		for _, table := range Must(nest.Load(nest.Dir(dir)))(t).Tables {
			if tables = append(tables, table.Name); table.Name != "blocks" && table.Index("block_timestamp") >= 0 {
				t.Errorf("%s has block_timestamp, which its nest switches off", table.Name)
			}
		}
	}
	if want := []string{"lbtc__transfer", "logs_raw", "blocks"}; !slices.Equal(tables, want) {
		t.Errorf("tables: %v", tables)
	}
}

func TestTablesAndColumnsAreNamedByTheRules(t *testing.T) {
	t.Parallel()
	want := map[string]string{
		"c__transfer":  "address:address from:address to:address value:wide",
		"c__qo_s_set":  "address:address Address_arg:address arg1:uint64 tag_hash:hex n_big_arg:bool n:wide",
		"c__made_a8d8": "address:address child:address",
		"c__made_4a10": "address:address child:address salt:hex",
		"logs_raw":     "address:address topics:json data:hex reason:string",
	}
	if diff := cmp.Diff(want, columns(Must(load(base))(t))); diff != "" {
		t.Error(diff)
	}
	if got := columns(Must(load(base + `events = ["Made(address)"]`))(t)); len(got) != 2 || got["c__made_a8d8"] == "" {
		t.Errorf("a signature should select one overload: %v", got)
	}
}

func TestMistakesAreNamedWithTheirLine(t *testing.T) {
	t.Parallel()
	const template = "[[templates]]\nname = \"t\"\nabi = \"a.json\"\n"
	for config, want := range map[string]string{
		base + "start_blok = 5":                      `nest.toml:10: unknown key "contracts.start_blok"; the nearest is "start_block"`,
		base + "events = [\n\"Made\",\n\"Transfr\"]": `nest.toml:12: unknown event "Transfr" in the ABI of c; the nearest is "Transfer"`,
		base + `events = ["Hidden"]`:                 "anonymous",
		base + `events = "Transfer"`:                 "nest.toml:10: contracts.events must be a list",
		base + `start_block = "5"`:                   "must be a whole number",
		base + `start_block = -5`:                    "not negative",
		base + "[extract]\nstate = true":             "nest.toml:11: state cannot be indexed",
		base + "[[contracts]]\nalias = \"c\"":        `the name "c" is used twice`,
		base + template:                              `template "t" would stay empty`,
		base + template + "[[factories]]\nwatch = \"c\"\nevent = \"Made\"\nchild_param = \"chlid\"\ntemplate = \"t\"":              `nest.toml:16: unknown parameter "chlid" of Made; the nearest is "child"`,
		base + template + "[[factories]]\nwatch = \"c\"\nevent = \"Transfer\"\nchild_param = \"value\"\ntemplate = \"t\"":          "not an address",
		base + "[[calls]]\nname = \"x\"\non = \"c__transfr\"":                                                                      `unknown table "c__transfr"; the nearest is "c__transfer"`,
		base + "[[calls]]\nname = \"x\"\non = \"c__transfer\"\ncontract = \"c\"\nsignature = \"f(address)\"\nargs = [\"{value}\"]": "holds wide, but address is needed",
		base + "[[ipfs]]\nname = \"d\"\non = \"c__transfer\"\ncid_column = \"value\"":                                              "holds wide",
		strings.Replace(base, "0x8236", "0x823", 1):                                                                                "nest.toml:8:",
		strings.ReplaceAll(base, `"0x8236a87084f8b84306f72007f36f2618a5634494"`, "0x8236a87084f8b84306f72007f36f2618a5634494"):     "put an address in quotes",
		strings.Replace(base, "a.json", "b.json", 1):                                                                               "nest.toml:9: cannot read the ABI",
		strings.Replace(base, "[[contracts]]", "[contracts]", 1):                                                                   "written [[contracts]]",
		strings.Replace(base, "chain_id = 1", "seal_span = 0", 1):                                                                  "chain_id is missing",
	} {
		_, err := load(config)
		WantError(t, err, want)
	}
}

func TestIdentityFollowsOnlyWhatDecidesRows(t *testing.T) {
	t.Parallel()
	identity := Must(load(base))(t).Identity()
	for config, same := range map[string]bool{
		strings.Replace(base, "chain_id = 1", "chain_id = 1\nrpc_urls = [\"http://a\"]\nfinality = 3\nseal_span = 100_000", 1): true,
		strings.Replace(base, "a87084f8b", "A87084F8B", 1):                                                                     true,
		base + `events = ["QoSSet", "Transfer", "Made"]`:                                                                       true,
		base + "[[webhooks]]\nurl = \"x\"":                                                                                     true,
		base + "start_block = 1":                                                                                               false,
		base + `events = ["Transfer"]`:                                                                                         false,
		strings.Replace(base, "a87084", "a87085", 1):                                                                           false,
		strings.Replace(base, "chain_id = 1", "chain_id = 1\nseal_rows = 9", 1):                                                false,
	} {
		if got := Must(load(config))(t).Identity() == identity; got != same {
			t.Errorf("same identity: %t, for\n%s", got, config)
		}
	}
}

func TestFilesAsWindowsSavesThem(t *testing.T) {
	t.Parallel()
	want := Must(load(base))(t).Identity()
	for _, encode := range []func(string) (string, error){
		unicode.UTF8BOM.NewEncoder().String, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String,
	} {
		dir := t.TempDir()
		Check(t, os.Mkdir(filepath.Join(dir, "abis"), 0o755))
		for name, text := range map[string]string{"nest.toml": strings.Replace(base, `"a.json"`, `'abis\a.json'`, 1), "abis/a.json": testABI} {
			Check(t, os.WriteFile(filepath.Join(dir, name), []byte(Must(encode(strings.ReplaceAll(text, "\n", "\r\n")))(t)), 0o644))
		}
		if Must(nest.Load(nest.Dir(dir)))(t).Identity() != want {
			t.Error("the nest reads differently")
		}
	}
}

func TestABundleIsTheSameNestWithoutItsEndpoints(t *testing.T) {
	t.Parallel()
	n := Must(load(strings.Replace(base, "chain_id = 1", "chain_id = 1\nfinality = 0\nrpc_urls = [\"https://a/SECRET\"]\n# https://b/SECRET", 1) +
		"[extract]\ntop_level_calls = true\n[[webhooks]]\nurl = \"https://c/SECRET\"\n" +
		"[[ipfs]]\nname = \"d\"\non = \"c__call_post\"\ncid_column = \"payload\"\n[ipfs.rows]\ntable = \"r\"\nmax_rows = 5\nkeep_content = false\ncolumns = [{name = \"x\", type = \"u64\"}]"))(t)
	bundle := Must(n.Bundle())(t)
	if again := Must(nest.Load(bundle))(t); again.Identity() != n.Identity() || again.Finality == nil || strings.Contains(bundle["nest.toml"], "SECRET") {
		t.Error(bundle["nest.toml"])
	}
}

func TestABundleHasTheNestsTablesAndNoPassword(t *testing.T) {
	t.Parallel()
	files := nest.Bundle{
		"nest.toml":        base,
		"a.json":           testABI,
		"tables/names.csv": "name\na\n",
		"parity.toml": "[[references]]\nname = 'kept'\npostgres = 'password=SECRET'\nsqlite = 'SECRET'\nsql = 'SECRET'\n" +
			"graphql = 'http://a/SECRET'\ncommand = ['SECRET']\nfile = 's3://SECRET'\nmisspelt = 'SECRET'",
	}

	bundle := Must(Must(nest.Load(files))(t).Bundle())(t)
	references := bundle["parity.toml"]
	if bundle["tables/names.csv"] == "" || strings.Contains(references, "SECRET") || !strings.Contains(references, "kept") {
		t.Error(bundle)
	}
}
