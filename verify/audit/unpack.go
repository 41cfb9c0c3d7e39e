package audit

import (
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify/replay"
)

// Unpack writes the nest that a tape carries into a folder, and returns its files.
//
// The tape may be a stranger's, so only what decides the rows and their views is written. The
// nest's endpoints are left out, and so is its parity.toml, which could name a program to run.
func Unpack(tape *tapes.Tape, dir string) (nest.Bundle, error) {
	n, err := replay.Nest(tape)
	if err != nil {
		return nil, err
	}
	files, err := n.Bundle()
	if err != nil {
		return nil, err
	}

	delete(files, nest.ParityFile)
	for name := range files {
		if !isNestFile(name) {
			return nil, fmt.Errorf("%s is %w: its nest has a file named %q", tape.Name(), tapes.ErrForeign, name)
		}
	}
	return files, files.WriteTo(dir)
}

// isNestFile reports whether a file stays in its folder, and could not pass for another program's settings or code.
func isNestFile(name string) bool {
	if name == "nest.toml" || name == "entities.toml" {
		return true
	}

	inSubfolder := strings.Contains(path.Clean(name), "/")
	isHidden := strings.Contains("/"+path.Clean(name), "/.")
	extension := path.Ext(name)
	isData := extension == ".sql" || inSubfolder && (extension == ".json" || extension == ".csv")
	return filepath.IsLocal(name) && !isHidden && isData
}
