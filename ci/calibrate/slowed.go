package main

import "github.com/mynah-indexer/mynah/ci/overlay"

// decoder is the file of the slowed build that differs from the shipped one.
const decoder = "indexer/decode/events.go"

// perLog is a line that the decoder runs once for each log.
const perLog = "\t\tlog := &logs[i]\n"

// slowdown is added to the decoder. The environment says how much slower it is to be.
const slowdown = `
var extraWork, _ = strconv.Atoi(os.Getenv("EXTRA_WORK"))

func init() {
	if os.Getenv("ONE_THREAD") != "" {
		runtime.GOMAXPROCS(1)
	}
}

//go:noinline
func spin(x uint64) uint64 {
	for range extraWork {
		x = x*6364136223846793005 + x>>7
	}
	return x
}
`

var slowingEdits = []overlay.Edit{
	{Old: perLog, New: perLog + "\t\tspin(log.Index)\n"},
	{Old: "import (", New: "import (\n\"os\"\n\"runtime\"\n\"strconv\""},
	{Old: "\"\n)\n", New: "\"\n)\n" + slowdown},
}
