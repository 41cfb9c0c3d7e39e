package replay

import (
	"github.com/mynah-indexer/mynah/indexer/env"
	"github.com/mynah-indexer/mynah/verify/recording"
)

// These only forward, until their last users have moved.
type SkippingClock = env.SkippingClock

var (
	Endpoints    = []string{"http://tape"}
	Opener       = recording.Opener
	Parts        = recording.Parts
	Range        = recording.Range
	HasEvidence  = recording.HasEvidence
	ReadRecorded = recording.Read
)
