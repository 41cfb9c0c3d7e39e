package fleet

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/mynah-indexer/mynah/harness/internal/store"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify/replay"
)

func TestAStagesSpansAreAlignedAndCoverItsRange(t *testing.T) {
	t.Parallel()
	p := plan{Job: Job{Key: "k"}, SearchFrom: 5, First: 25, Last: 40, SpanBlocks: 20, Round: 1, Children: &store.Object{}}

	var got []string
	for _, entry := range p.entriesOfAllStages() {
		stage := entry.Record[strings.LastIndex(entry.Record, "-")+1:]
		got = append(got, fmt.Sprintf("%s %d-%d", strings.TrimSuffix(stage, ".json.gz"), entry.From, entry.To))
	}
	want := []string{"search0 5-19", "search0 20-39", "search0 40-40", "search1 5-19", "search1 20-39", "search1 40-40", "rows 25-39", "rows 40-40"}
	if !slices.Equal(got, want) {
		t.Error(got)
	}
}

// A job that an earlier version started is resumed from this text, and found again by a hash of part of it.
func TestTheStateInAHistoryKeepsItsForm(t *testing.T) {
	t.Parallel()
	const stored = `{"Plan":{"Kind":"live","Queue":"q","Store":"s3://b/p","Nest":{"name":"n","hash":"h","bytes":1},"Key":"k","From":null,"To":9,` +
		`"Prove":true,"Tapes":null,"TapeStore":"","Whole":false,"Run":"r","Area":"s3://b/p","First":1,"Last":9,"SearchFrom":1,"SpanBlocks":5,` +
		`"Searching":true,"Round":1,"Children":null},"Next":2,"Work":{"spans_built":1,"spans_reused":1,"new_rows":7}}`

	var s state
	Check(t, json.Unmarshal([]byte(stored), &s))
	if again := string(Must(json.Marshal(s))(t)); again != stored {
		t.Error(again)
	}
}

func TestOnlyFailuresThatMayPassAreTriedAgain(t *testing.T) {
	t.Parallel()
	refuted := errors.New("a failed check")
	w := &Worker{ExitCode: func(err error) int {
		if errors.Is(err, refuted) {
			return exitFailed
		}
		return exitUnfinished
	}}
	unsettled := plan{Job: Job{Kind: Live}}
	settled := plan{Job: Job{Kind: Live}, Area: "s3://b/p"}

	for i, c := range []struct {
		plan    plan
		attempt int
		err     error
		code    int
		final   bool
	}{
		{plan: settled, err: errors.New("connection reset"), code: exitUnfinished},
		{plan: settled, err: refuted, code: exitFailed, final: true},
		{plan: unsettled, attempt: 1, err: ErrNoEndpoint, code: exitBadInput},
		{plan: unsettled, attempt: maxUnfitAttempts, err: ErrNoEndpoint, code: exitBadInput, final: true},
		{plan: settled, attempt: maxUnfitAttempts, err: store.ErrConfig, code: exitBadInput},
		{plan: plan{Job: Job{Kind: Replay, Whole: true}}, err: replay.ErrNotCovered, code: exitUnfinished, final: true},
		{plan: plan{Job: Job{Kind: Audit}}, err: replay.ErrNotCovered, code: exitUnfinished, final: true},
		{plan: plan{Job: Job{Kind: Audit, Whole: true}}, err: replay.ErrNotCovered, code: exitFailed, final: true},
		{plan: plan{Job: Job{Kind: Audit}}, err: tapes.ErrDamaged, code: exitFailed, final: true},
	} {
		code, final := w.classify(c.plan, c.attempt, c.err)
		if code != c.code || final != c.final {
			t.Errorf("case %d: code %d, final %t", i, code, final)
		}
	}
}

func TestAMessageForTheHistoryNamesNoServer(t *testing.T) {
	t.Parallel()
	w := &Worker{Secrets: &tapes.Secrets{}, Server: Must(store.Open("s3://b?endpoint=http://objects.test:9000"))(t)}
	w.Settings.Endpoints = []string{"https://node.test/v2/SECRETkey123"}
	w.Secrets.LearnURL(w.Settings.Endpoints[0])

	got := w.withoutServers(`block 7: Post "https://other.test/x": lookup node.test on 10.1.2.3:53, [::1]:80; objects.test:9000 refused SECRETkey123`)
	for _, part := range []string{".test", "10.1", "::1", "9000", "SECRET"} {
		if strings.Contains(got, part) || !strings.HasPrefix(got, "block 7: ") {
			t.Errorf("%s in %s", part, got)
		}
	}
}

func TestACacheFreesOnlyWhatNobodyUses(t *testing.T) {
	t.Parallel()
	var c cache[string]
	var loaded, freed []string
	get := func(key string) (release func()) {
		value, release, err := c.get(key, func() (string, func(), error) {
			loaded = append(loaded, key)
			return key, func() { freed = append(freed, key) }, nil
		})
		if err != nil || value != key {
			t.Fatal(value, err)
		}
		return release
	}

	_, release, err := c.get("held", func() (string, func(), error) { return "", nil, errors.New("a passing failure") })
	WantError(t, err, "passing")
	release()

	releaseHeld := get("held")
	for _, key := range []string{"a", "b", "a", "c", "d"} {
		get(key)()
	}
	if got := fmt.Sprint(loaded, freed); got != "[held a b c d] [b a]" {
		t.Error(got)
	}

	releaseHeld()
	if got := fmt.Sprint(freed); got != "[b a held]" {
		t.Error(got)
	}
}
