package ingest

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"

	"github.com/mynah-indexer/mynah/indexer/decode"
	"github.com/mynah-indexer/mynah/indexer/disk"
	"github.com/mynah-indexer/mynah/indexer/env"
)

const childrenName = "children.json.gz"

// childrenFile spares a later run the discovery. It is only a cache: if it is
// missing, fails gzip's checksum or is another dataset's, discovery starts over.
type childrenFile struct {
	Owner     string                    `json:"owner"`
	Next      uint64                    `json:"next"`
	Templates map[string][]decode.Child `json:"templates"`
}

func (d *Dataset) loadChildren() {
	d.family = decode.NewFamily(d.nest)
	f, err := d.files.Open(d.files.PathJoin(d.dir, childrenName))
	if err != nil {
		return
	}
	defer f.Close()
	unzipped, err := gzip.NewReader(f)
	if err != nil {
		return
	}
	var stored childrenFile
	if text, err := io.ReadAll(unzipped); err != nil || json.Unmarshal(text, &stored) != nil || stored.Owner != d.owner+d.Sealed.Origin {
		return
	}
	d.discovered = stored.Next
	for template, children := range d.family {
		children.Add(stored.Templates[template.Name])
	}
}

func (d *Dataset) saveChildren(next uint64) error {
	stored := childrenFile{d.owner + d.Sealed.Origin, next, map[string][]decode.Child{}}
	for template, children := range d.family {
		stored.Templates[template.Name] = children.Before(next)
	}
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	if err := json.NewEncoder(w).Encode(stored); err != nil {
		return err
	}
	if err := w.Close(); err != nil {
		return err
	}
	d.discovered = next
	return disk.Replace(d.files, d.files.PathJoin(d.dir, childrenName), zipped.Bytes())
}

// commitChildren stores the children below block next, once the answers that announced them are durable.
func (d *Dataset) commitChildren(journal env.Journal, checkpoint, next uint64) error {
	if err := journal.Sync(checkpoint); err != nil {
		return err
	}
	return d.saveChildren(next)
}

// ForgetChildren has later runs search again for the children announced from a block on.
func (d *Dataset) ForgetChildren(from uint64) error {
	if d.discovered <= from {
		return nil
	}
	for _, children := range d.family {
		children.Forget(from)
	}
	return d.saveChildren(from)
}
