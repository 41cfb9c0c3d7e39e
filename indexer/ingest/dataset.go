package ingest

import (
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/indexer/decode"
	"github.com/mynah-indexer/mynah/indexer/hot"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/segment"
)

// Dataset is a data folder held by its one writer: segments, hot rows and children.
type Dataset struct {
	Sealed *segment.Store

	files vfs.FS
	dir   string
	nest  *nest.Nest
	// owner marks the run state as belonging to this dataset.
	owner      string
	hot        *hot.Store
	family     decode.Family
	discovered uint64
}

// Open locks the dataset in dir, or starts one.
func Open(files vfs.FS, dir string, spec segment.Spec) (*Dataset, error) {
	store, err := segment.OpenStore(files, dir, spec)
	if err != nil {
		return nil, err
	}
	d := &Dataset{Sealed: store, files: files, dir: dir, nest: spec.Nest}
	d.owner = fmt.Sprintf("%s/%d/%s", store.Nest, store.Decoding, spec.Origin)
	d.loadChildren()
	if _, err := files.Stat(files.PathJoin(dir, hot.Folder)); err == nil {
		if err := d.openHot(); err != nil {
			return nil, errors.Join(err, store.Close())
		}
	}
	return d, nil
}

func (d *Dataset) openHot() error {
	if d.hot != nil {
		return nil
	}
	store, err := hot.Open(d.files, d.dir, d.owner, d.nest.Tables, d.Sealed.Next())
	if err != nil {
		return fmt.Errorf("%w (it holds no sealed row: if it is damaged, delete %s)", err, d.files.PathJoin(d.dir, hot.Folder))
	}
	d.hot = store
	return nil
}

// Resume says where the next run would take up the dataset.
func (d *Dataset) Resume() Resume {
	r := Resume{First: d.Sealed.FromBlock, Next: d.Sealed.Next(), Discovered: d.discovered}
	if d.hot != nil {
		r.Next = max(r.Next, d.hot.Next())
	}
	return r
}

// removeHot deletes a hot store whose rows are all sealed. The rename makes that one step.
func (d *Dataset) removeHot() error {
	if d.hot == nil || d.hot.Next() > d.Sealed.Next() {
		return nil
	}
	err := d.hot.Close()
	if d.hot = nil; err != nil {
		return err
	}
	folder := d.files.PathJoin(d.dir, hot.Folder)
	if err := errors.Join(d.files.RemoveAll(folder+".old"), d.files.Rename(folder, folder+".old")); err != nil {
		return err
	}
	return d.files.RemoveAll(folder + ".old")
}

// Close gives the dataset up.
func (d *Dataset) Close() (err error) {
	if d.hot != nil {
		err = d.hot.Close()
	}
	return errors.Join(err, d.Sealed.Close())
}
