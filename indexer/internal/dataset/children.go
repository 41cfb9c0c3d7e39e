package dataset

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/indexer/decode"
	"github.com/mynah-indexer/mynah/indexer/disk"
	"github.com/mynah-indexer/mynah/indexer/nest"
)

const childrenName = "children.json.gz"

// Children is the children of a dataset's factories, with the file that spares a later run the search.
type Children struct {
	// Family is the children that are known. It may have more than the file does.
	Family decode.Family
	// Searched is the first block whose announcements the file lacks.
	Searched uint64

	files vfs.FS
	path  string
	owner string
}

// childrenFile is only a cache. If it is missing, fails gzip's checksum or is another dataset's, the search starts over.
type childrenFile struct {
	Owner     string                    `json:"owner"`
	Next      uint64                    `json:"next"`
	Templates map[string][]decode.Child `json:"templates"`
}

func loadChildren(files vfs.FS, dir string, n *nest.Nest, owner string) *Children {
	c := &Children{Family: decode.NewFamily(n), files: files, path: files.PathJoin(dir, childrenName), owner: owner}

	stored, err := c.readFile()
	if err == nil && stored.Owner == owner {
		c.Replace(stored.Templates, stored.Next)
	}
	return c
}

func (c *Children) readFile() (childrenFile, error) {
	var stored childrenFile
	file, err := c.files.Open(c.path)
	if err != nil {
		return stored, err
	}
	defer file.Close()

	unzipped, err := gzip.NewReader(file)
	if err != nil {
		return stored, err
	}
	text, err := io.ReadAll(unzipped)
	if err != nil {
		return stored, err
	}
	return stored, json.Unmarshal(text, &stored)
}

// Any reports whether the nest has templates at all.
func (c *Children) Any() bool { return len(c.Family) > 0 }

// Replace takes the children that were announced below a block from lists by the name of their template.
func (c *Children) Replace(byTemplate map[string][]decode.Child, below uint64) {
	for template, children := range c.Family {
		children.Forget(0)
		children.Add(byTemplate[template.Name])
		children.Forget(below)
	}
	c.Searched = below
}

// copyFrom takes another's children, and saves them.
func (c *Children) copyFrom(other *Children) error {
	c.Replace(other.Between(0, other.Searched), other.Searched)
	return c.Save(other.Searched)
}

// Between returns the children that were announced in the blocks from from to next-1, by the name of their template.
func (c *Children) Between(from, next uint64) map[string][]decode.Child {
	byTemplate := map[string][]decode.Child{}
	for template, children := range c.Family {
		older := len(children.Before(from))
		byTemplate[template.Name] = children.Before(next)[older:]
	}
	return byTemplate
}

// Forget drops from memory the children that were announced from a block on.
func (c *Children) Forget(from uint64) {
	for _, children := range c.Family {
		children.Forget(from)
	}
}

// Truncate drops those children from the file too, so that later runs search for them again.
func (c *Children) Truncate(from uint64) error {
	c.Forget(from)
	if c.Searched <= from {
		return nil
	}
	return c.Save(from)
}

// Save writes the children that were announced below block next. The answers that announced them must be durable.
func (c *Children) Save(next uint64) error {
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	stored := childrenFile{Owner: c.owner, Next: next, Templates: c.Between(0, next)}
	if err := json.NewEncoder(zipper).Encode(stored); err != nil {
		return err
	}
	if err := zipper.Close(); err != nil {
		return err
	}

	c.Searched = next
	return disk.Replace(c.files, c.path, zipped.Bytes())
}
