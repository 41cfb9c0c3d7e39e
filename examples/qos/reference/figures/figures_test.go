package figures

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/mynah-indexer/mynah/harness/sim/qos"
)

const midnight = 1767225600 // 2026-01-01

var chains = map[string]string{"D": "mainnet", "E": "unlisted", "F": "base"}

func attempt(deployment, indexer string, queries, successes, latency, blocksBehind int) string {
	return fmt.Sprintf(`{"subgraph_deployment_ipfs_hash":%q,"chain":%q,"indexer_wallet":%q,"query_count":%d,"total_query_fees":5e-01,
		"num_indexer_200_responses":%d,"avg_indexer_latency_ms":%d,"avg_indexer_blocks_behind":%d}`,
		deployment, chains[deployment], indexer, queries, successes, latency, blocksBehind)
}

func result(queries int, successRate float64, latency int) string {
	return fmt.Sprintf(`{"query_count":%d,"total_query_fees":1,"gateway_query_success_rate":%g,"avg_gateway_latency_ms":%d}`,
		queries, successRate, latency)
}

func array(elements ...string) string { return "[" + strings.Join(elements, ",") + "]" }

// On D, a is 4 blocks behind on average, b 29 and c 30; d is fresher but not
// credible. E has no block time, and F has two credible indexers.
func TestASmallExample(t *testing.T) {
	const first, second = midnight - 300, midnight // bucket ends
	wild := array(attempt("D", "a", 9999, 0, 9999, 9999))
	posts := []post{
		{stranger, attemptsTopic, second, wild, false},
		{publisher, attemptsTopic, second, wild, true},
		{publisher, "another topic", second, wild, false},
		{publisher, attemptsTopic, second, "", false},
		{publisher, attemptsTopic, second, "null", false},
		{publisher, attemptsTopic, second, "unresolved", false},
		{publisher, attemptsTopic, second, wild[:len(wild)-1], false},
		{publisher, attemptsTopic, second, array(
			attempt("D", "A", 50, 0, 10, 1), attempt("E", "a", 100, 75, 10, 0),
			attempt("D", "b", 100, 90, 20, 29), attempt("E", "b", 100, 90, 20, 0), attempt("F", "b", 200, 180, 20, 0),
			attempt("D", "c", 100, 100, 30, 30), attempt("E", "c", 200, 200, 30, 0), attempt("F", "c", 200, 200, 30, 0),
			attempt("D", "d", 49, 0, 40, 0), attempt("F", "e", 0, 0, 0, 0)), false},
		{publisher, attemptsTopic, second, wild, false},
		{publisher, attemptsTopic, first, array(attempt("D", "a", 150, 75, 30, 5)), false},
		{publisher, resultsTopic, second, array(result(100, 1, 10), result(300, 0.5, 30)), false},
		{publisher, resultsTopic, midnight + 300, array(result(0, 0, 0)), false},
	}
	tables, err := fakeSource{count: len(posts), post: func(i int) post { return posts[i] }}.figures()
	if err != nil {
		t.Fatal(err)
	}
	expect(t, tables["indexer_days"], "day indexer queries successes fees success_rate latency_ms",
		"2025-12-31 a 300 150 1.5 0.5 20", "2025-12-31 b 400 360 1.5 0.9 20", "2025-12-31 c 500 500 1.5 1 30",
		"2025-12-31 d 49 0 0.5 0 40", "2025-12-31 e 0 0 0.5 <nil> <nil>")
	expect(t, tables["indexer_days"], "buckets bad_buckets worst_bucket worst_success_rate",
		"2 2 1767225000 0.5", "1 0 <nil> <nil>", "1 0 <nil> <nil>", "1 0 <nil> <nil>", "1 0 <nil> <nil>")
	expect(t, tables["indexer_days"], "seconds_behind measured_share over_5_minutes_share",
		"0 0.6666666666666666 0", "300 0.25 0", "312 0.2 1", "0 1 0", "<nil> <nil> <nil>")
	expect(t, tables["served_shares"][4:], "deployment indexer attempts served_share",
		"E a 100 0.25", "E b 100 0.25", "E c 200 0.5", "F b 200 0.5", "F c 200 0.5", "F e 0 0")
	expect(t, tables["gateway_days"], "day queries fees success_rate latency_ms buckets",
		"2025-12-31 400 2 0.625 25 1", "2026-01-01 0 1 <nil> <nil> 1")
}

func expect(t *testing.T, rows []map[string]any, columns string, want ...string) {
	t.Helper()
	var got []string
	for _, row := range rows {
		var values []string
		for column := range strings.FieldsSeq(columns) {
			values = append(values, fmt.Sprint(row[column]))
		}
		got = append(got, strings.Join(values, " "))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", columns, diff)
	}
}

func TestCalldataCutShortIsNoPosting(t *testing.T) {
	input := calldata(`{"hash":"Qm1234","timestamp":30}`) // one word, so no padding
	for length := range len(input) + 1 {
		if _, ok := decodePosting(input[:length]); ok != (length == len(input)) {
			t.Errorf("%d of %d digits: ok is %v", length, len(input), ok)
		}
	}
}

// A comparison with the views is only worth something if the figures vary.
func TestASmallSyntheticFeedExercisesEveryFigure(t *testing.T) {
	feed := qos.Feed{Seed: 1, Start: midnight, Days: 1, Scale: 0.02, Mishaps: true}
	postings := feed.Postings()
	tables, err := fakeSource{count: len(postings), post: func(i int) post {
		p, from := postings[i], publisher
		if p.Sender == qos.Stranger {
			from = stranger
		}
		return post{from, p.Topic, int64(p.BucketEnd), string(feed.Document(p)), p.Reverted}
	}}.figures()
	if err != nil {
		t.Fatal(err)
	}
	for name, rows := range tables {
		for column := range rows[0] {
			distinct := map[any]bool{}
			for _, row := range rows {
				distinct[row[column]] = true
			}
			if len(distinct) < 2 {
				t.Errorf("%s.%s is always %v", name, column, rows[0][column])
			}
		}
	}
}
