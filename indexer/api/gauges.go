package api

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/mynah-indexer/mynah/indexer/snapshot"
)

// datasetCollector reads all its gauges from one snapshot, so that they agree with each other.
type datasetCollector struct {
	monitor *Monitor
	source  *snapshot.Source
}

// Describe names no metric, because which ones there are depends on the dataset.
func (datasetCollector) Describe(chan<- *prometheus.Desc) {}

func (c datasetCollector) Collect(out chan<- prometheus.Metric) {
	g := gauges{out: out}
	snap, err := c.source.Take(context.Background())
	g.flag("ready", "Whether /ready says so.", err == nil && c.monitor.unready(snap.Next) == "")
	if err != nil {
		return
	}
	defer snap.Release()

	p := snap.Provenance()
	g.number("indexed_block", "The last block that can be queried.", float64(p.AsOf))
	g.number("final_block", "The last block that can no longer change.", float64(p.FinalThrough))
	g.number("sealed_block", "The last block in Parquet.", float64(p.SealedThrough))
	g.flag("incomplete", "Whether sealed rows wait for documents.", p.Incomplete)

	follower := c.monitor.current()
	if c.monitor.StallAfter > 0 {
		g.number("head_block", "The endpoints' latest block.", float64(follower.head))
		g.number("lag_blocks", "How far indexing is behind the head.", float64(follower.head-min(follower.head, p.AsOf)))
		g.number("idle_seconds", "Time since a new block was stored.", time.Since(follower.advanced).Seconds())
	}

	entities, _ := snap.Entities() // If they cannot be read, their gauges are absent.
	for _, entity := range entities {
		progressed := entity.At
		if progressed.IsZero() {
			progressed = follower.advanced
		}

		g := gauges{out: out, labels: prometheus.Labels{"entity": entity.Name}}
		g.flag("entity_current", "Whether it is as of the last block.", entity.Err == nil && entity.Next == snap.Next)
		g.number("entity_applied_block", "The last block that it has had.", float64(max(entity.Next, 1)-1))
		g.number("entity_rows", "Its rows.", float64(entity.Rows))
		g.flag("entity_faulted", "Whether it has stopped.", errors.Is(entity.Err, snapshot.ErrFaulted))
		g.flag("entity_unavailable", "Whether it has yet to be built.", errors.Is(entity.Err, snapshot.ErrUnavailable))
		g.number("entity_idle_seconds", "Time since it last had a block.", time.Since(progressed).Seconds())
	}
}

// gauges sends gauges that share their labels.
type gauges struct {
	out    chan<- prometheus.Metric
	labels prometheus.Labels
}

func (g gauges) number(name, help string, value float64) {
	description := prometheus.NewDesc(metricPrefix+name, help, nil, g.labels)
	g.out <- prometheus.MustNewConstMetric(description, prometheus.GaugeValue, value)
}

func (g gauges) flag(name, help string, holds bool) {
	var value float64
	if holds {
		value = 1
	}
	g.number(name, help, value)
}
