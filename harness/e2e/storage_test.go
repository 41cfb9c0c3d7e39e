package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/mynah-indexer/mynah/harness/internal/live"
	"github.com/mynah-indexer/mynah/harness/sim"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/disk"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/reports"
	"github.com/mynah-indexer/mynah/verify"
)

var exchange = sim.New(sim.Config{Seed: 4, Workload: sim.Uniswap, Blocks: 24, Events: 60, Pairs: 3})

func TestGoldenBytes(t *testing.T) {
	t.Parallel()
	// A change here changes what users have stored: see docs/dataset-format.md.
	for want, config := range map[string]sim.Config{
		"15574faf80dc4d6a2b2a98ae1ce9b9f6d7b77b7d00d41c69e81e6f794f64a615": {Seed: 1, Workload: sim.Everything, Blocks: 300, Events: 3000, Pairs: 20, Quirks: true},
		"6d9d58498cf1639b29f265b8dc2349788f8db8907b545f6cbfa915bc0a2ee727": {Seed: 2, Workload: sim.ERC20, Blocks: 300, Events: 30_000},
	} {
		chain := sim.New(config)
		n := simNest(t, chain, "seal_span = 200")
		if got := cleanRun(t, chain, n, nil, nil)[segment.ManifestName]; got != want {
			t.Errorf("%s: the manifest's hash is %s", config.Workload, got)
		}
		// Large tables are encoded as rows arrive, so this is the check that pages do not follow windows.
		o := liveRun(n, sim.Node{Chain: chain})
		o.Settings.Path, o.Settings.Window = indexer.Hot, 7
		if Must(live.Backfill(background, o))(t); hashes(t, o.FS, data)[segment.ManifestName] != want {
			t.Errorf("%s: other bytes on the hot path", config.Workload)
		}
	}
}

// intact checks that a dataset is sound or not begun, and that a further run completes it.
func intact(t *testing.T, what string, o live.Options, want map[string]string) {
	t.Helper()
	if _, err := segment.Open(o.FS, data); !errors.Is(err, segment.ErrNoDataset) {
		passes(t, Must(verify.Dataset(o.FS, data))(t))
	}
	if _, err := live.Backfill(background, o); err != nil {
		t.Fatalf("%s: %v", what, err)
	}
	sameBytes(t, what, want, o.FS)
}

func TestPowerLossAtAnyWrite(t *testing.T) {
	t.Parallel()
	n := simNest(t, exchange, "seal_span = 10")
	want, random := cleanRun(t, exchange, n, nil, nil), rand.New(rand.NewPCG(1, 1))
	for _, path := range indexer.Paths {
		memory := vfs.NewCrashableMem()
		var crashes []vfs.FS
		var mu sync.Mutex
		o := liveRun(n, sim.Node{Chain: exchange})
		o.Settings.Path, o.Settings.Window = path, 4
		o.FS = errorfs.Wrap(memory, errorfs.InjectorFunc(func(op errorfs.Op) error {
			if mu.Lock(); op.Kind.ReadOrWrite() == errorfs.OpIsWrite {
				crashes = append(crashes, memory.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 50 * random.IntN(3), RNG: random}))
			}
			mu.Unlock()
			return nil
		}))
		for _, to := range []*uint64{new(uint64(13)), nil} {
			o.Settings.To = to
			Must(live.Backfill(background, o))(t)
		}
		for i := 0; i < len(crashes); i += QuickOrFull(2, 1) {
			o.FS, o.Settings.Path = crashes[i], indexer.Paths[i%3]
			intact(t, fmt.Sprintf("%s, write %d", path, i), o, want)
		}
		if len(crashes) < 50 {
			t.Errorf("only %d writes", len(crashes))
		}
	}
}

func TestADiskThatFillsAtAnyWrite(t *testing.T) {
	t.Parallel()
	n := simNest(t, exchange, "seal_span = 10")
	want := cleanRun(t, exchange, n, nil, nil)
	for _, path := range indexer.Paths {
		for room := int64(0); ; room++ {
			memory, writes := vfs.NewMem(), new(atomic.Int64)
			o := liveRun(n, sim.Node{Chain: exchange})
			o.Settings.Path, o.Settings.Window = path, 6
			o.FS = errorfs.Wrap(memory, errorfs.InjectorFunc(func(op errorfs.Op) error {
				if op.Kind == errorfs.OpFileWrite && writes.Add(1) > room {
					return syscall.ENOSPC
				}
				return nil
			}))
			_, err := live.Backfill(background, o)
			if err == nil {
				sameBytes(t, "with room", want, memory)
				break
			} else if !errors.Is(err, syscall.ENOSPC) {
				t.Fatalf("%s, write %d: %v", path, room, err)
			}
			o.FS = memory
			intact(t, fmt.Sprintf("%s, write %d", path, room), o, want)
		}
	}
}

func TestADatasetHasOneWriterAndOneNest(t *testing.T) {
	t.Parallel()
	o := liveRun(simNest(t, small, ""), sim.Node{Chain: small})
	o.From, o.Settings.To = new(uint64(5)), new(uint64(20))
	Must(live.Backfill(background, o))(t)
	before := hashes(t, o.FS, data)
	for want, spec := range map[string]segment.Spec{
		"other contracts, events or seal settings": {Nest: simNest(t, small, "seal_rows = 7"), Origin: "live"},
		"starts at block 5, not 1":                 {Nest: o.Nest, Origin: "live", From: new(uint64(1))},
		"this is a replay run":                     {Nest: o.Nest, Origin: "replay"},
	} {
		_, err := indexer.Open(background, o.World(), indexer.Options{Dir: data, Nest: spec.Nest, Origin: spec.Origin, From: spec.From})
		WantError(t, err, want, "data folder")
	}
	held := Must(indexer.Open(background, o.World(), indexer.Options{Dir: data, Nest: o.Nest, Origin: "live"}))(t)
	if _, err := live.Backfill(background, o); !errors.Is(err, segment.ErrLocked) {
		t.Error(err)
	}
	Check(t, held.Close())
	sameBytes(t, "after the refusals", before, o.FS)
}

func TestVerifyDatasetFindsPlantedDamage(t *testing.T) {
	t.Parallel()
	editManifest := func(change func(*segment.Manifest)) func(vfs.FS, *segment.Dataset) {
		return func(files vfs.FS, d *segment.Dataset) {
			change(d.Manifest)
			Check(t, disk.Replace(files, data+"/segments/manifest.json", Must(json.Marshal(d.Manifest))(t)))
		}
	}
	const table = "token__transfer"
	for want, damage := range map[string]func(vfs.FS, *segment.Dataset){
		"is missing": func(files vfs.FS, d *segment.Dataset) { Check(t, files.Remove(d.Path(d.Tables[table][1]))) },
		"does not match its hash": func(files vfs.FS, d *segment.Dataset) {
			file := Must(d.Bytes(d.Tables[table][1]))(t)
			file[len(file)/2] ^= 1
			Check(t, disk.Replace(files, d.Path(d.Tables[table][1]), file))
		},
		"gap: no cut covers blocks 20 to 39": editManifest(func(m *segment.Manifest) { m.Cuts = slices.Delete(m.Cuts, 1, 2) }),
		"gap: blocks 20 to 39 have":          editManifest(func(m *segment.Manifest) { m.Tables[table] = slices.Delete(m.Tables[table], 1, 2) }),
		"overlap":                            editManifest(func(m *segment.Manifest) { m.Tables[table][1].From-- }),
		"not those that were sealed":         editManifest(func(m *segment.Manifest) { m.Cuts[0].Tree = nil }),
		"not what the manifest says":         editManifest(func(m *segment.Manifest) { m.Digest = "0" }),
		"outside the dataset":                editManifest(func(m *segment.Manifest) { m.Tables[table][0].File = "../../x" }),
	} {
		o := liveRun(simNest(t, small, "seal_span = 20"), sim.Node{Chain: small})
		Must(live.Backfill(background, o))(t)
		damage(o.FS, Must(segment.Open(o.FS, data))(t))
		if r := Must(verify.Dataset(o.FS, data))(t); r.Status != reports.Fail || !strings.Contains(text(t, r), want) {
			t.Errorf("expected %q in\n%s", want, text(t, r))
		}
	}
}
