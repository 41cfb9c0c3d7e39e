// Package ingest only forwards to package indexer, until its last importers have moved there.
package ingest

import (
	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/source"
)

type (
	Result   = indexer.Result
	Settings = indexer.Settings
	Status   = indexer.Status
	Progress = indexer.FetchProgress
	Dataset  = indexer.Dataset
	Lineage  = indexer.Lineage
	Job      = indexer.Job
	Part     = indexer.Part
	Findings = indexer.Findings
	Resume   = indexer.Resume
	Path     = indexer.Path
)

const (
	MaxBlock     = indexer.MaxBlock
	Hot          = indexer.Hot
	Direct       = indexer.Direct
	Pipelined    = indexer.Pipelined
	WindowBudget = source.WindowBudget
)

var (
	DefaultSettings = indexer.DefaultSettings
	Paths           = indexer.Paths
	CheckSpans      = indexer.CheckSpans
	Filters         = source.Filters
	ErrUnresolved   = indexer.ErrUnresolved
	ErrSettings     = indexer.ErrSettings
	ErrNotFinal     = indexer.ErrNotFinal
	ErrFinalChanged = indexer.ErrFinalChanged
)
