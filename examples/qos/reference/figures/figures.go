// Package figures works out the QoS example's tables from the oracle's raw
// documents. It shares nothing with the indexer or the SQL views, so that it
// can be used to check them.
package figures

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/mynah-indexer/mynah/parity/reference"
)

const (
	attemptsTopic = "gateway_indexer_attempt_qos_5_minutes_prod_v3"
	resultsTopic  = "gateway_query_result_qos_5_minutes_prod_v3"

	bucketSeconds    = 300
	maxDocumentBytes = 16 << 20
)

// Figures returns the example's tables by name, for what the publishers posted
// in the given range of blocks. Rows are sorted by their keys.
// Counts and unix times are int64, other numbers float64, and NULL is nil.
func Figures(source reference.Source, from, to uint64, publishers []string) (map[string][]map[string]any, error) {
	t := tally{
		source:      source,
		counted:     map[topicBucket]bool{},
		indexers:    indexerDays{},
		deployments: deploymentDays{},
		gateway:     gatewayDays{},
	}
	for block := from; block <= to; block++ {
		if err := t.addBlock(block, publishers); err != nil {
			return nil, fmt.Errorf("block %d: %w", block, err)
		}
	}

	grades, losses := t.deployments.grades(time.Unix(t.lastStart, 0).UTC())
	return map[string][]map[string]any{
		"indexer_days":   t.indexers.rows(t.deployments.freshness()),
		"served_shares":  t.deployments.servedShares(),
		"gateway_days":   t.gateway.rows(),
		"indexer_grades": grades,
		"grade_losses":   losses,
	}, nil
}

// tally holds aggregates only: a day's documents come to two thirds of a gigabyte.
type tally struct {
	source      reference.Source
	counted     map[topicBucket]bool
	indexers    indexerDays
	deployments deploymentDays
	gateway     gatewayDays
	lastStart   int64 // When the latest bucket of attempts starts.
}

type topicBucket struct {
	topic string
	end   int64
}

// element has the fields of either topic that the figures use.
type element struct {
	Deployment string  `json:"subgraph_deployment_ipfs_hash"`
	Chain      string  `json:"chain"`
	Queries    int64   `json:"query_count"`
	Fees       float64 `json:"total_query_fees"`

	Indexer        string  `json:"indexer_wallet"`
	Successes      int64   `json:"num_indexer_200_responses"`
	IndexerLatency float64 `json:"avg_indexer_latency_ms"`
	BlocksBehind   float64 `json:"avg_indexer_blocks_behind"`

	GatewaySuccessRate float64 `json:"gateway_query_success_rate"`
	GatewayLatency     float64 `json:"avg_gateway_latency_ms"`
}

func (t *tally) addBlock(block uint64, publishers []string) error {
	postings, err := postingsIn(t.source, block, publishers)
	if err != nil {
		return err
	}
	for _, p := range postings {
		if err := t.addPosting(p); err != nil {
			return fmt.Errorf("document %s: %w", p.CID, err)
		}
	}
	return nil
}

func (t *tally) addPosting(p posting) error {
	bucket := topicBucket{topic: p.Topic, end: p.BucketEnd}
	if t.counted[bucket] || (p.Topic != attemptsTopic && p.Topic != resultsTopic) {
		return nil
	}
	elements, whole, err := fetchArray(t.source, p.CID)
	if err != nil || !whole {
		return err
	}
	t.counted[bucket] = true

	start := p.BucketEnd - bucketSeconds
	day := time.Unix(start, 0).UTC().Format(time.DateOnly)
	if p.Topic == attemptsTopic {
		t.indexers.addBucket(day, start, elements)
		t.deployments.addBucket(day, elements)
		t.lastStart = max(t.lastStart, start)
	} else {
		t.gateway.addBucket(day, elements)
	}
	return nil
}

// fetchArray reports whole as false where the CID gives no whole JSON array.
// An array with values of the wrong type is an error: no figure is defined for it.
func fetchArray(source reference.Source, cid string) (elements []element, whole bool, err error) {
	document, err := source.Document(cid, maxDocumentBytes)
	if errors.Is(err, reference.ErrNotAFile) || errors.Is(err, reference.ErrTooLarge) || errors.Is(err, reference.ErrUnresolved) {
		return nil, false, nil
	}
	if err != nil || !bytes.HasPrefix(bytes.TrimSpace(document), []byte("[")) {
		return nil, false, err
	}
	err = json.Unmarshal(document, &elements)
	if _, malformed := errors.AsType[*json.SyntaxError](err); malformed {
		return nil, false, nil
	}
	return elements, err == nil, err
}
