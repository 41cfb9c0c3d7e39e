// Package gate judges a build by a gates.toml: the digests, limits and speed that it must keep to.
package gate

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/userfile"
)

// FileName is the name of the file in a nest's folder.
const FileName = "gates.toml"

// Gate is a [[gates]] entry. What it leaves out is not judged.
type Gate struct {
	Name string `toml:"name"`
	// Tape and Dir are relative to the file. Without a nest in Dir, the tape's own is used.
	Tape   string `toml:"tape"`
	Dir    string `toml:"dir"`
	Digest string `toml:"digest"`
	Paths  bool   `toml:"paths"`
	Parity bool   `toml:"parity"`
	Checks bool   `toml:"checks"`

	MaxRSS                 string   `toml:"max_rss"`
	MaxRequests            *uint64  `toml:"max_requests"`
	MaxAllocationsPerEvent *float64 `toml:"max_allocations_per_event"`

	// MaxPointRead is for the gate's own dataset. MaxTipWrites is in synced Pebble writes, on the synthetic chain.
	MaxPointRead string   `toml:"max_point_read"`
	MaxTipWrites *float64 `toml:"max_tip_writes"`

	Queries    []Query     `toml:"queries"`
	Throughput *Throughput `toml:"throughput"`

	maxRSS       uint64
	maxPointRead time.Duration
}

// Query is a statement with the median time that it must keep to.
type Query struct {
	SQL     string `toml:"sql"`
	MaxTime string `toml:"max_time"`

	maxTime time.Duration
}

// Throughput is the slowdowns to catch against a base.
type Throughput struct {
	// Base is a mynah binary or a git revision.
	Base   string  `toml:"base"`
	CPU    float64 `toml:"cpu_slowdown"`
	Wall   float64 `toml:"wall_slowdown"`
	Budget string  `toml:"budget"`

	budget time.Duration
}

// The defaults of a Throughput.
const (
	DefaultCPU    = 0.05
	DefaultWall   = 0.25
	DefaultBudget = 2 * time.Minute
)

// File is a gates.toml.
type File struct {
	Gates []Gate `toml:"gates"`

	path  string
	lines []string
	toml  *userfile.TOML
}

// Load reads the gates.toml in a folder.
func Load(dir string) (*File, error) {
	f := &File{path: filepath.Join(dir, FileName)}
	text, err := userfile.Read(f.path)
	if err != nil {
		return nil, &userfile.Error{File: f.path, Err: fmt.Errorf("%w; write one with `mynah gate --init TAPE`", errors.Unwrap(err))}
	}
	if f.toml, err = userfile.DecodeTOML(f.path, text, f); err != nil {
		return nil, err
	}
	if f.lines = strings.Split(string(text), "\n"); len(f.Gates) == 0 {
		f.toml.Failf("", "there is no [[gates]] entry")
	}
	for i := range f.Gates {
		f.check(fmt.Sprint("gates.", i), &f.Gates[i], dir)
	}
	return f, f.toml.Err()
}

func (f *File) check(place string, g *Gate, dir string) {
	duration := func(place, text string) time.Duration {
		d, err := time.ParseDuration(text)
		if err != nil || d <= 0 {
			f.toml.Failf(place, "expected a time such as \"500ms\" or \"2m\", not %q", text)
		}
		return d
	}
	if g.Tape == "" {
		f.toml.Failf(place, "tape is missing")
	}
	g.Name, g.Digest = cmp.Or(g.Name, g.Tape), strings.TrimPrefix(strings.ToLower(g.Digest), "0x")
	g.Tape, g.Dir = nest.Dir(dir).Path(strings.ReplaceAll(g.Tape, `\`, "/")), nest.Dir(dir).Path(g.Dir)
	_, err := os.Stat(g.Dir)
	if err != nil {
		f.toml.Failf(place+".dir", "there is no folder %s", g.Dir)
	}
	if g.maxRSS, err = humanize.ParseBytes(cmp.Or(g.MaxRSS, "0")); err != nil || g.MaxRSS != "" && g.maxRSS == 0 {
		f.toml.Failf(place+".max_rss", "expected a size such as \"256MB\", not %q", g.MaxRSS)
	}
	if g.MaxPointRead != "" {
		g.maxPointRead = duration(place+".max_point_read", g.MaxPointRead)
	}
	for i := range g.Queries {
		g.Queries[i].maxTime = duration(fmt.Sprint(place, ".queries.", i, ".max_time"), g.Queries[i].MaxTime)
	}
	if t := g.Throughput; t != nil {
		t.CPU, t.Wall, t.budget = cmp.Or(t.CPU, DefaultCPU), cmp.Or(t.Wall, DefaultWall), duration(place+".throughput.budget", cmp.Or(t.Budget, DefaultBudget.String()))
		if !(t.CPU > 0 && t.CPU < 1 && t.Wall > 0 && t.Wall < 1) {
			f.toml.Failf(place+".throughput", "a slowdown is a share between 0 and 1, such as 0.05")
		}
	}
}

var assignedValue = regexp.MustCompile(`^(\s*\w+\s*=\s*)("[^"]*"|'[^']*'|[^\s#]+)`)

// set changes a value where it stands, so that the file keeps its comments.
func (f *File) set(gate int, key, value string) error {
	line := f.toml.Line(fmt.Sprint("gates.", gate, ".", key)) - 1
	if line < 0 || !assignedValue.MatchString(f.lines[line]) || !strings.HasPrefix(strings.TrimSpace(f.lines[line]), key) {
		return &userfile.Error{File: f.path, Line: line + 1, Err: fmt.Errorf("%s can be updated only on a line of its own", key)}
	}
	f.lines[line] = assignedValue.ReplaceAllString(f.lines[line], "${1}"+value)
	return os.WriteFile(f.path, []byte(strings.Join(f.lines, "\n")), 0o644)
}

const template = `[[gates]]
tape = %q
digest = ""
paths = true
parity = true
checks = %t
max_rss = "256MB"
max_requests = 0
max_allocations_per_event = 0

# [[gates.queries]]
# sql = "SELECT count(*) FROM logs_raw"
# max_time = "1s"

# [gates.throughput]
# base = "path/to/mynah" # or --base, or a git revision of mynah
# cpu_slowdown = 0.05
`

// Init writes a first file for a tape. Its baselines are set by updating it.
func Init(dir, tape string, checks bool) error {
	from, err := filepath.Abs(dir)
	to, toErr := filepath.Abs(tape)
	if err = errors.Join(err, toErr); err == nil {
		tape, err = filepath.Rel(from, to)
	}
	if err != nil {
		return err
	}
	return nest.Bundle{FileName: fmt.Sprintf(template, filepath.ToSlash(tape), checks)}.WriteTo(dir)
}
