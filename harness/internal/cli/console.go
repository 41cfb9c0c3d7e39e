package cli

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"

	"github.com/mynah-indexer/mynah/indexer/ingest"
	"github.com/mynah-indexer/mynah/tapes"
)

// console is stderr. It masks credentials, and on a terminal keeps a status
// line below whatever else is written.
type console struct {
	mu     sync.Mutex
	out    io.Writer
	width  int // zero unless it is a terminal
	status string
}

const clearLine = "\r\x1b[K"

func newConsole(stderr io.Writer, secrets *tapes.Secrets) *console {
	c := &console{out: secrets.Writer(stderr)}
	if file, ok := stderr.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		if c.width, _, _ = term.GetSize(int(file.Fd())); c.width <= 0 {
			c.width = 80
		}
	}
	return c
}

func (c *console) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.status == "" {
		return c.out.Write(p)
	}
	_, err := fmt.Fprint(c.out, clearLine+string(p)+c.status)
	return len(p), err
}

func (c *console) setStatus(line string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.status = line[:min(len(line), c.width-1)]
	fmt.Fprint(c.out, clearLine+c.status)
}

// progress shows a backfill's progress until stop is called: a bar on a
// terminal, and otherwise a line now and then.
func (c *console) progress() (update func(ingest.Progress), stop func()) {
	var latest atomic.Pointer[ingest.Progress]
	interval := 5 * time.Second
	if c.width > 0 {
		interval = 100 * time.Millisecond
	}
	done, started := make(chan struct{}), time.Now()
	var running sync.WaitGroup
	running.Go(func() {
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		for phase, finished := "", false; !finished; {
			select {
			case <-ticker.C:
			case <-done:
				finished = true
			}
			p := latest.Load()
			if p != nil && p.Discovering != phase && phase != "" {
				started = time.Now().Add(-interval)
			}
			if p != nil {
				phase = p.Discovering
			}
			c.show(p, time.Since(started), finished)
		}
	})
	return func(p ingest.Progress) { latest.Store(&p) }, func() { close(done); running.Wait() }
}

func (c *console) show(p *ingest.Progress, elapsed time.Duration, finished bool) {
	switch {
	case c.width > 0 && finished && p == nil:
		c.setStatus("")
	case c.width > 0:
		if c.setStatus(progressLine(p, elapsed, 20)); finished {
			c.setStatus("")
			fmt.Fprintln(c, progressLine(p, elapsed, 20))
		}
	case p != nil || !finished:
		fmt.Fprintln(c, progressLine(p, elapsed, 0))
	}
}

func progressLine(p *ingest.Progress, elapsed time.Duration, barWidth int) string {
	if p == nil {
		return "waiting for the first blocks"
	}
	share := float64(p.Next-p.From) / float64(p.To-p.From+1)
	line := fmt.Sprintf("%3d%% block %s", int(100*share), humanize.Comma(int64(p.Next-1)))
	if filled := int(share * float64(barWidth)); barWidth > 0 {
		line = "[" + strings.Repeat("=", filled) + strings.Repeat(" ", barWidth-filled) + "] " + line
	}
	if p.Discovering != "" {
		line += ", finding the children of " + p.Discovering
	} else {
		line += fmt.Sprintf(", %s rows/s", humanize.Comma(int64(float64(p.Rows)/elapsed.Seconds())))
	}
	return fmt.Sprintf("%s, %s left", line, time.Duration(min(float64(elapsed)*(1-share)/share, 1e18)).Round(time.Second))
}
