package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"os"
	"regexp"

	"github.com/mynah-indexer/mynah/harness/internal/endpoint"
	"github.com/mynah-indexer/mynah/reports"
	"github.com/mynah-indexer/mynah/reports/page"
	"github.com/mynah-indexer/mynah/tapes"
)

// app is what all commands share: the ways in which they print.
type app struct {
	stdout  io.Writer
	console *console
	log     *slog.Logger
	secrets *tapes.Secrets
	// network is the only way in which a command reaches another server.
	network *endpoint.Network

	// json is the --json flag.
	json bool
	// ownsProcess is set unless the command line runs inside another program, such as a test.
	ownsProcess bool
	// started is set once the command line has been understood.
	started bool
	// printed is set once a JSON document has gone to stdout. There is only ever one.
	printed bool
}

func newApp(stdout, stderr io.Writer) *app {
	a := &app{stdout: stdout, secrets: &tapes.Secrets{}}
	a.network = endpoint.New(a.secrets)
	a.console = newConsole(stderr, a.secrets)
	a.log = slog.New(slog.NewTextHandler(a.console, nil))
	return a
}

// logAsService makes --json apply to the log, for a command that has no result to print.
func (a *app) logAsService() {
	if a.json {
		a.log = slog.New(slog.NewJSONHandler(a.console, nil))
	}
	if a.ownsProcess {
		slog.SetDefault(a.log)
	}
}

// ownProcess sends what libraries log through the console too, where keys are masked.
func (a *app) ownProcess() {
	a.ownsProcess = true
	slog.SetDefault(a.log)
}

var urlPattern = regexp.MustCompile(`\w+://\S+`)

// learnURLs has the keys of all URLs in the text masked from now on.
func (a *app) learnURLs(text string) {
	for _, url := range urlPattern.FindAllString(text, -1) {
		a.secrets.LearnURL(url)
	}
}

// note tells the user something on stderr that is neither a result nor an error.
func (a *app) note(format string, args ...any) {
	fmt.Fprintln(a.console, "note:", reports.Printable(fmt.Sprintf(format, args...)))
}

// print writes a result: the value as JSON if that was asked for, and otherwise the text.
func (a *app) print(value any, format string, args ...any) error {
	if a.json {
		return a.printJSON(value)
	}
	_, err := fmt.Fprintf(a.stdout, format, args...)
	return err
}

func (a *app) printJSON(value any) error {
	a.printed = true

	encoder := json.NewEncoder(a.stdout)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// report prints a report, and saves it too if out names a folder. Any verdict
// but a pass is returned as an error, which sets the exit code.
func (a *app) report(r *reports.Report, out reportFlag) error {
	write := r.WriteText
	if a.json {
		write = r.WriteJSON
		a.printed = true
	}
	if err := write(a.stdout); err != nil {
		return err
	}

	if out.dir != "" {
		if err := a.saveReport(r, out.dir); err != nil {
			return err
		}
	}

	if r.Verdict() != reports.Pass {
		return verdict(r.Verdict())
	}
	return nil
}

func (a *app) saveReport(r *reports.Report, dir string) error {
	path, err := page.Save(dir, r)
	if err != nil {
		return err
	}
	fmt.Fprintln(a.console, "report:", path)
	return nil
}

// describe words an error for the user, with its hint and without any key.
func (a *app) describe(err error) string {
	return string(a.secrets.Mask([]byte(explain(err))))
}

// fail prints the error that ended a command, and returns its exit code.
func (a *app) fail(err error) int {
	code := exitCode(err)
	message := a.describe(err)

	// A report has already said why it did not pass.
	if !isType[verdict](err) {
		fmt.Fprintln(a.console, "mynah:", message)
	}
	if a.json && !a.printed {
		// If stdout cannot be written, the exit code still tells.
		_ = a.printJSON(map[string]any{"error": message, "exit_code": code})
	}
	return code
}

// syntheticLabel is put after a range of blocks, so that generated data is never taken for real.
func syntheticLabel(synthetic bool) string {
	if synthetic {
		return " of the synthetic chain"
	}
	return ""
}

// newScratch makes an empty temporary folder, which the caller removes.
func newScratch() (string, error) {
	return os.MkdirTemp("", "mynah-")
}
