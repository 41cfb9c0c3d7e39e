package gate

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/userfile"
)

// FileName is the name of the file in a nest's folder.
const FileName = "gates.toml"

// ErrNoFile means that a folder has no gates.toml.
var ErrNoFile = errors.New("there is no such file")

// Gate is a [[gates]] entry. A limit that it leaves out is not judged.
type Gate struct {
	Name string `toml:"name"`
	// Tape and Dir are relative to the file until it is loaded.
	Tape string `toml:"tape"`
	Dir  string `toml:"dir"`

	Digest *string `toml:"digest"`
	// Baselines has an entry for each table, view and entity. It is nil if the gate keeps none.
	Baselines map[string]Baseline `toml:"baselines"`

	Paths  bool `toml:"paths"`
	Parity bool `toml:"parity"`
	// If Checks is left out, a gate that keeps baselines runs whichever checks the nest has.
	Checks *bool `toml:"checks"`

	MaxRSS                 string   `toml:"max_rss"`
	MaxRequests            *uint64  `toml:"max_requests"`
	MaxAllocationsPerEvent *float64 `toml:"max_allocations_per_event"`

	// MaxPointRead is measured on the gate's own dataset.
	MaxPointRead string `toml:"max_point_read"`
	// MaxTipWrites is measured on the synthetic chain, in units of one synced Pebble write.
	MaxTipWrites *float64 `toml:"max_tip_writes"`

	Queries    []Query     `toml:"queries"`
	Throughput *Throughput `toml:"throughput"`

	// needsNest says that the tape's own nest may not stand in for a missing one.
	needsNest    bool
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
	Gates  []Gate  `toml:"gates"`
	Trials []Trial `toml:"trials"`

	path string
	text string
	// toml knows the line of each key, and collects the mistakes in the file.
	toml *userfile.TOML
}

// Load reads the gates.toml in a folder.
func Load(dir string) (*File, error) {
	path := filepath.Join(dir, FileName)
	text, err := userfile.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, &userfile.Error{File: path, Err: ErrNoFile}
	}
	if err != nil {
		return nil, &userfile.Error{File: path, Err: err}
	}
	return parse(path, string(text))
}

func parse(path, text string) (*File, error) {
	f := &File{path: path, text: text}

	var err error
	f.toml, err = userfile.DecodeTOML(path, []byte(text), f)
	if err != nil {
		return nil, err
	}

	if len(f.Gates)+len(f.Trials) == 0 {
		f.toml.Failf("", "there is no [[gates]] entry and no [[trials]] entry")
	}
	for i := range f.Gates {
		place := fmt.Sprint("gates.", i)
		f.readSubject(place, &f.Gates[i])
		f.readLimits(place, &f.Gates[i])
	}
	for i := range f.Trials {
		f.readTrial(fmt.Sprint("trials.", i), &f.Trials[i])
	}
	return f, f.toml.Err()
}

// resolve returns the path of something that the file names.
func (f *File) resolve(name string) string {
	return nest.Dir(filepath.Dir(f.path)).Path(strings.ReplaceAll(name, `\`, "/"))
}

// readSubject checks and completes the keys that say what a gate replays, and which rows it expects.
func (f *File) readSubject(place string, g *Gate) {
	if g.Tape == "" {
		f.toml.Failf(place, "tape is missing")
	}
	g.Name = cmp.Or(g.Name, g.Tape)
	g.Tape = f.resolve(g.Tape)

	g.needsNest = g.Dir != "" && g.Baselines != nil
	g.Dir = f.resolve(g.Dir)
	if _, err := os.Stat(g.Dir); err != nil {
		f.toml.Failf(place+".dir", "there is no folder %s", g.Dir)
	}

	if g.Digest != nil {
		*g.Digest = strings.TrimPrefix(strings.ToLower(*g.Digest), "0x")
	}
}

// readLimits checks and completes the keys that say what a gate may cost.
func (f *File) readLimits(place string, g *Gate) {
	if g.MaxRSS != "" {
		g.maxRSS = f.size(place+".max_rss", g.MaxRSS)
	}
	if g.MaxPointRead != "" {
		g.maxPointRead = f.duration(place+".max_point_read", g.MaxPointRead)
	}
	if g.MaxTipWrites != nil && !(*g.MaxTipWrites > 0) {
		f.toml.Failf(place+".max_tip_writes", "max_tip_writes must be above zero")
	}

	for i := range g.Queries {
		q := &g.Queries[i]
		entry := fmt.Sprint(place, ".queries.", i)
		if strings.TrimSpace(q.SQL) == "" {
			f.toml.Failf(entry, "sql is missing")
		}
		q.maxTime = f.duration(entry+".max_time", q.MaxTime)
	}

	if t := g.Throughput; t != nil {
		t.CPU = f.slowdown(place+".throughput.cpu_slowdown", cmp.Or(t.CPU, DefaultCPU))
		t.Wall = f.slowdown(place+".throughput.wall_slowdown", cmp.Or(t.Wall, DefaultWall))
		t.budget = f.duration(place+".throughput.budget", cmp.Or(t.Budget, DefaultBudget.String()))
	}
}

func (f *File) size(place, text string) uint64 {
	size, err := humanize.ParseBytes(text)
	if err != nil || size == 0 {
		f.toml.Failf(place, `expected a size such as "256MB", not %q`, text)
	}
	return size
}

func (f *File) duration(place, text string) time.Duration {
	duration, err := time.ParseDuration(text)
	if err != nil || duration <= 0 {
		f.toml.Failf(place, `expected a time such as "500ms" or "2m", not %q`, text)
	}
	return duration
}

func (f *File) slowdown(place string, share float64) float64 {
	valid := share > 0 && share < 1
	if !valid {
		f.toml.Failf(place, "a slowdown is a share between 0 and 1, such as 0.05")
	}
	return share
}
