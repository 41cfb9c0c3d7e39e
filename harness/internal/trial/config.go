package trial

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/mynah-indexer/mynah/harness/internal/trial/scenario"
	"github.com/mynah-indexer/mynah/harness/sim"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/userfile"
	"github.com/mynah-indexer/mynah/parity"
)

// FileName is the name of the file that describes a trial.
const FileName = "trial.toml"

// ErrNoConfig means that a folder has no trial.toml.
var ErrNoConfig = errors.New("there is no such file")

const (
	defaultPatience   = 30 * time.Second
	defaultFinality   = 64
	defaultReorgDepth = 24
	// The synthetic chain's default size gives a program some twenty pages of work.
	defaultBlocks = 400
	defaultEvents = 2000

	maxParallel = 64
	maxFinality = 20_000
)

// Config is a trial.toml.
type Config struct {
	// Only names the groups or scenarios to run. If it is empty, all are run.
	Only []string `toml:"only"`
	// JudgeSilent makes the silent group count towards the verdict.
	JudgeSilent bool `toml:"judge_silent"`

	Program    ProgramConfig      `toml:"program"`
	Chain      ChainConfig        `toml:"chain"`
	References []parity.Reference `toml:"references"`

	// Dir is the folder of the file. Commands run in it, and paths are relative to it.
	Dir string `toml:"-"`
}

// ProgramConfig is the [program] table.
type ProgramConfig struct {
	Name    string   `toml:"name"`
	Command []string `toml:"command"`
	// Prepare runs before each scenario, and not again at a restart.
	Prepare []string          `toml:"prepare"`
	Env     map[string]string `toml:"env"`
	MaxRSS  string            `toml:"max_rss"`
	// Restart starts the program again after a crash, as a service manager would.
	Restart bool `toml:"restart"`
	// Parallel is how many scenarios may run at once.
	Parallel uint64 `toml:"parallel"`
	// Patience is how long the program may go without progress.
	Patience string `toml:"patience"`

	// RSSLimit is MaxRSS in bytes, or zero for no limit.
	RSSLimit uint64 `toml:"-"`
	patience time.Duration
}

// ChainConfig is the [chain] table.
type ChainConfig struct {
	Tape string `toml:"tape"`
	// Nest is the folder of the nest that gives the expected rows. By default it is the file's.
	Nest       string  `toml:"nest"`
	From       *uint64 `toml:"from"`
	To         *uint64 `toml:"to"`
	Finality   uint64  `toml:"finality"`
	ReorgDepth uint64  `toml:"reorg_depth"`

	// These shape the synthetic chain, which is used if there is no tape.
	Workload string `toml:"workload"`
	Blocks   uint64 `toml:"blocks"`
	Events   uint64 `toml:"events"`
}

// Load reads the trial.toml in a folder.
func Load(dir string) (*Config, error) {
	path := filepath.Join(dir, FileName)
	text, err := userfile.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, &userfile.Error{File: path, Err: ErrNoConfig}
	}
	if err != nil {
		return nil, err
	}

	c := &Config{Dir: dir}
	file, err := userfile.DecodeTOML(path, text, c)
	if err != nil {
		return nil, err
	}

	if _, err := scenario.Select(c.Only); err != nil {
		file.Failf("only", "%w", err)
	}
	c.Program.settle(file)
	c.Chain.settle(file, dir)

	if len(c.References) == 0 {
		file.Failf("", "there is no [[references]] entry, so no rows would be judged")
	}
	parity.CheckReferences(file, c.References)
	return c, file.Err()
}

// settle checks the table and fills in its defaults.
func (p *ProgramConfig) settle(file *userfile.TOML) {
	if len(p.Command) == 0 || p.Command[0] == "" {
		file.Failf("program.command", `[program] needs a command, such as ["python3", "indexer.py"]`)
	}
	p.Name = cmp.Or(p.Name, strings.Join(p.Command, " "))

	var err error
	if p.MaxRSS != "" {
		p.RSSLimit, err = humanize.ParseBytes(p.MaxRSS)
		if err != nil || p.RSSLimit == 0 {
			file.Failf("program.max_rss", `expected a size such as "256MB", not %q`, p.MaxRSS)
		}
	}

	p.patience, err = time.ParseDuration(cmp.Or(p.Patience, defaultPatience.String()))
	if err != nil || p.patience < time.Second {
		file.Failf("program.patience", `expected a time of at least a second, such as "30s", not %q`, p.Patience)
	}

	p.Parallel = max(1, p.Parallel)
	if p.Parallel > maxParallel {
		file.Failf("program.parallel", "at most %d scenarios can run at once", maxParallel)
	}
}

// settle checks the table, and makes its paths usable from the current folder.
func (c *ChainConfig) settle(file *userfile.TOML, dir string) {
	resolve := func(path *string) {
		if *path != "" {
			*path = nest.Dir(dir).Path(strings.ReplaceAll(*path, `\`, "/"))
		}
	}
	resolve(&c.Tape)
	resolve(&c.Nest)

	if c.From != nil && c.To != nil && *c.To < *c.From {
		file.Failf("chain.to", "to is before from")
	}
	if c.Finality > maxFinality {
		file.Failf("chain.finality", "finality is at most %d blocks", maxFinality)
	}
	if c.ReorgDepth > cmp.Or(c.Finality, defaultFinality) {
		file.Failf("chain.reorg_depth", "a reorg of %d blocks would reach final ones; raise finality", c.ReorgDepth)
	}

	if c.Workload != "" && !slices.Contains(sim.Workloads, sim.Workload(c.Workload)) {
		file.Failf("chain.workload", "the workload is one of %v, not %q", sim.Workloads, c.Workload)
	}
}

// synthetic returns the generated chain that the table describes.
func (c ChainConfig) synthetic() (*sim.Chain, error) {
	config := sim.Config{
		Seed:     1,
		Workload: cmp.Or(sim.Workload(c.Workload), sim.ERC20),
		Blocks:   cmp.Or(c.Blocks, defaultBlocks),
		Events:   cmp.Or(c.Events, defaultEvents),
		Pairs:    10,
		Scale:    0.01,
	}
	if err := config.Check(); err != nil {
		return nil, fmt.Errorf("[chain] in %s: %w", FileName, err)
	}
	return sim.New(config), nil
}
