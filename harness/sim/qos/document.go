package qos

import "math/rand/v2"

// Document returns the file that p names.
func (f Feed) Document(p Posting) []byte {
	if p.kind == empty {
		return []byte{}
	}

	deployments := f.deployments(f.indexers(p.BucketEnd - bucket))
	d := document{
		out:    array{bytes: make([]byte, 0, 1600*len(deployments))},
		random: f.random(forDocument, p.BucketEnd, uint64(p.kind)),
		end:    p.BucketEnd,
		boost:  1,
	}
	if p.kind == wild {
		d.boost = 1000
	}

	for i := range deployments {
		if p.Topic == AttemptsTopic {
			d.attempts(&deployments[i])
		} else {
			d.result(&deployments[i])
		}
	}

	whole := d.out.close()
	if p.kind == cutOff {
		return whole[:len(whole)*2/3]
	}
	return whole
}

// document writes the file of one bucket, which is five minutes that finish at end.
type document struct {
	out    array
	random *rand.Rand
	end    uint64
	// boost multiplies queries, latency and lag.
	boost float64
}

// attempts writes an element for each indexer that was asked for a deployment.
func (d *document) attempts(on *deployment) {
	for _, a := range on.allocations {
		if d.random.Float64() >= a.presence {
			continue
		}

		queries := d.beginElement(on, a.queries)
		successes := d.successes(queries, a.indexer.successRate)
		d.out.text("indexer_wallet", a.indexer.wallet)
		d.out.text("indexer_url", a.indexer.url)
		d.out.integer("num_indexer_200_responses", successes)
		d.out.float("proportion_indexer_200_responses", float64(successes)/float64(queries))
		d.latencies("avg_indexer_latency_ms", "max_indexer_latency_ms", "stdev_indexer_latency_ms", a.indexer.latency, queries)

		blocksBehind := d.around(a.secondsBehind / on.chain.blockTime)
		d.out.float("avg_indexer_blocks_behind", blocksBehind)
		d.out.float("max_indexer_blocks_behind", d.peak(blocksBehind, queries))
	}
}

// result writes how the gateway did on a deployment, unless nobody asked for that.
func (d *document) result(on *deployment) {
	if d.random.Float64() >= usualPresence {
		return
	}

	queries := d.beginElement(on, on.queries)
	successes := d.successes(queries, between(d.random, 0.9, 1))
	d.out.integer("most_recent_query_ts", d.end*1000-1-d.random.Uint64N(bucket*1000/queries+1))
	d.out.float("gateway_query_success_rate", float64(successes)/float64(queries))
	d.out.float("user_attributed_error_rate", float64((queries-successes)/2)/float64(queries))
	d.latencies("avg_gateway_latency_ms", "max_gateway_latency_ms", "stdev_gateway_latency_ms", on.allocations[0].indexer.latency, queries)
}

// beginElement writes the fields that both topics have and returns the query count.
func (d *document) beginElement(on *deployment, usualQueries float64) uint64 {
	queries := max(1, uint64(d.around(usualQueries)))
	fee := on.fee * between(d.random, 0.8, 1.2)

	d.out.nextObject()
	d.out.text("subgraph_deployment_ipfs_hash", on.hash)
	d.out.text("chain", on.chain.name)
	d.out.text("gateway_id", "synthetic-gateway-0000000000000001")
	d.out.integer("start_epoch", d.end-bucket)
	d.out.integer("end_epoch", d.end)
	d.out.integer("query_count", queries)
	d.out.float("avg_query_fee", fee)
	d.out.float("max_query_fee", d.peak(fee, queries))
	d.out.float("total_query_fees", fee*float64(queries))
	return queries
}

func (d *document) latencies(meanKey, maxKey, stdevKey string, usual float64, queries uint64) {
	mean := d.around(usual)
	peak := d.peak(mean, queries)

	d.out.float(meanKey, mean)
	d.out.float(maxKey, peak)
	if queries == 1 {
		d.out.null(stdevKey)
	} else {
		d.out.float(stdevKey, (peak-mean)/2)
	}
}

// successes rounds at random, so that small counts keep the rate on average.
func (d *document) successes(queries uint64, rate float64) uint64 {
	return min(queries, uint64(float64(queries)*rate+d.random.Float64()))
}

// around draws a value near the usual one.
func (d *document) around(usual float64) float64 {
	return usual * d.boost * between(d.random, 0.5, 1.5)
}

// peak draws the highest of some values with a given mean.
func (d *document) peak(mean float64, queries uint64) float64 {
	if queries == 1 {
		return mean
	}
	return mean * between(d.random, 1, 2)
}
