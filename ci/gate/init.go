package gate

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/userfile"
)

// ErrExists means that a folder has a gates.toml already.
var ErrExists = errors.New("already exists")

// firstLimits follows the keys that say what to replay. An update fills in the empty values.
const firstLimits = `digest = ""
paths = true
parity = true
max_rss = "256MB"
max_requests = 0
max_allocations_per_event = 0

# [[gates.queries]]
# sql = "SELECT count(*) FROM logs_raw"
# max_time = "1s"

# [gates.throughput]
# base = "path/to/mynah" # or a git revision
# cpu_slowdown = 0.05
`

// Init returns a first file for a tape, and for the nest that is to be judged on
// it. The file reaches the disk when it is judged with Update, which sets its baselines.
func Init(dir, tape string, n *nest.Nest) (*File, error) {
	path := filepath.Join(dir, FileName)
	if _, err := os.Lstat(path); err == nil {
		return nil, &userfile.Error{File: path, Err: ErrExists}
	}

	relativeTape, err := relativePath(dir, tape)
	if err != nil {
		return nil, err
	}
	checks, err := n.Files().List("checks", ".sql")
	if err != nil {
		return nil, err
	}

	// With dir and checks written out, the gate fails if the nest or all of its checks go missing.
	text := "[[gates]]\ntape = " + quote(relativeTape) + "\n"
	if _, onDisk := n.Files().(nest.Dir); onDisk {
		text += "dir = \".\"\n"
	}
	if len(checks) > 0 {
		text += "checks = true\n"
	}
	return parse(path, text+firstLimits)
}

func relativePath(dir, path string) (string, error) {
	from, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	to, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}

	relative, err := filepath.Rel(from, to)
	return filepath.ToSlash(relative), err
}
