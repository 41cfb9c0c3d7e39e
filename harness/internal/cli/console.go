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

	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/tapes"
)

// console is stderr. It masks credentials, and on a terminal it keeps a status
// line below whatever else is written.
type console struct {
	out io.Writer
	// width is zero unless stderr is a terminal.
	width int

	mu     sync.Mutex
	status string
}

const (
	clearLine    = "\r\x1b[K"
	defaultWidth = 80
	barWidth     = 20
)

func newConsole(stderr io.Writer, secrets *tapes.Secrets) *console {
	return &console{out: secrets.Writer(stderr), width: terminalWidth(stderr)}
}

// terminalWidth returns zero if w is not a terminal.
func terminalWidth(w io.Writer) int {
	file, isFile := w.(*os.File)
	if !isFile || !term.IsTerminal(int(file.Fd())) {
		return 0
	}

	width, _, err := term.GetSize(int(file.Fd()))
	if err != nil || width <= 0 {
		return defaultWidth
	}
	return width
}

func (c *console) isTerminal() bool { return c.width > 0 }

func (c *console) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()

	if c.status == "" {
		return c.out.Write(p)
	}
	_, err := fmt.Fprint(c.out, clearLine+string(p)+c.status)
	return len(p), err
}

// setStatus replaces the status line of a terminal.
func (c *console) setStatus(line string) {
	c.mu.Lock()
	defer c.mu.Unlock()

	c.status = line[:min(len(line), c.width-1)]
	fmt.Fprint(c.out, clearLine+c.status)
}

// progress shows a backfill's progress until stop is called: as a bar on a
// terminal, and otherwise as a line now and then.
func (c *console) progress() (update func(indexer.FetchProgress), stop func()) {
	var latest atomic.Pointer[indexer.FetchProgress]
	done := make(chan struct{})

	var running sync.WaitGroup
	running.Go(func() { c.showUntil(done, &latest) })

	update = func(p indexer.FetchProgress) { latest.Store(&p) }
	stop = func() {
		close(done)
		running.Wait()
	}
	return update, stop
}

func (c *console) showUntil(done <-chan struct{}, latest *atomic.Pointer[indexer.FetchProgress]) {
	interval := 5 * time.Second
	if c.isTerminal() {
		interval = 100 * time.Millisecond
	}
	ticker := time.NewTicker(interval)
	defer ticker.Stop()

	started := time.Now()
	discovering := ""
	for finished := false; !finished; {
		select {
		case <-ticker.C:
		case <-done:
			finished = true
		}

		p := latest.Load()
		if p != nil {
			// Each search for a factory's children is timed by itself.
			if discovering != "" && p.Discovering != discovering {
				started = time.Now().Add(-interval)
			}
			discovering = p.Discovering
		}
		c.show(p, time.Since(started), finished)
	}
}

func (c *console) show(p *indexer.FetchProgress, elapsed time.Duration, finished bool) {
	if !c.isTerminal() {
		if p != nil || !finished {
			fmt.Fprintln(c, progressLine(p, elapsed, 0))
		}
		return
	}

	line := progressLine(p, elapsed, barWidth)
	if !finished {
		c.setStatus(line)
		return
	}

	// The last state of the bar stays on the screen.
	c.setStatus("")
	if p != nil {
		fmt.Fprintln(c, line)
	}
}

// progressLine describes progress, with a bar of the given width unless that is zero.
func progressLine(p *indexer.FetchProgress, elapsed time.Duration, width int) string {
	if p == nil {
		return "waiting for the first blocks"
	}

	share := float64(p.Next-p.From) / float64(p.To-p.From+1)
	line := fmt.Sprintf("%3d%% block %s", int(100*share), humanize.Comma(int64(p.Next-1)))
	if width > 0 {
		filled := int(share * float64(width))
		line = "[" + strings.Repeat("=", filled) + strings.Repeat(" ", width-filled) + "] " + line
	}

	if p.Discovering != "" {
		line += ", finding the children of " + p.Discovering
	} else {
		rate := float64(p.Rows) / elapsed.Seconds()
		line += fmt.Sprintf(", %s rows/s", humanize.Comma(int64(rate)))
	}

	// The cap keeps the estimate within a Duration while the share is still zero.
	left := time.Duration(min(float64(elapsed)*(1-share)/share, 1e18))
	return fmt.Sprintf("%s, %s left", line, left.Round(time.Second))
}
