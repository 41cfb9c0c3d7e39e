package page

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/mynah-indexer/mynah/reports"
)

const maxHistory = 200

// Save writes the report into dir in every format, adds it to dir/history, and
// returns the path of the page. A damaged history costs only the page.
func Save(dir string, r *reports.Report) (htmlPath string, err error) {
	historyDir := filepath.Join(dir, "history")
	if err := os.MkdirAll(historyDir, 0o755); err != nil {
		return "", err
	}

	htmlPath = filepath.Join(dir, "report.html")
	benchPath := filepath.Join(dir, "bench.txt")

	// An earlier report's files must not pass for this one's.
	errs := []error{
		removeIfThere(htmlPath),
		removeOurBenchmarks(benchPath),
		writeFile(filepath.Join(dir, "report.json"), r.WriteJSON),
		writeFile(filepath.Join(dir, "report.md"), r.WriteMarkdown),
		writeFile(filepath.Join(dir, "junit.xml"), r.WriteJUnit),
		writeFile(filepath.Join(historyDir, historyName(r)), r.WriteJSON),
	}
	if len(r.Benchmarks) > 0 {
		errs = append(errs, writeFile(benchPath, r.WriteBenchstat))
	}

	history, err := readHistory(historyDir, r.Title)
	errs = append(errs, err)
	if err := errors.Join(errs...); err != nil {
		return "", err
	}

	if err := writeFile(htmlPath, func(w io.Writer) error { return Write(w, r, history) }); err != nil {
		return "", err
	}
	return htmlPath, nil
}

// historyName sorts by time, and differs between titles of the same instant.
func historyName(r *reports.Report) string {
	return fmt.Sprintf("%s-%08x.json", r.Time.UTC().Format("20060102T150405.000000000Z"), crc32.ChecksumIEEE([]byte(r.Title)))
}

// readHistory returns the latest reports with the title, cut down to what the history draws.
func readHistory(dir, title string) ([]*reports.Report, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}

	var history []*reports.Report
	for _, entry := range slices.Backward(entries) {
		if len(history) == maxHistory {
			break
		}
		if entry.IsDir() || filepath.Ext(entry.Name()) != ".json" {
			continue
		}

		path := filepath.Join(dir, entry.Name())
		r, err := readReport(path)
		if err != nil {
			return nil, fmt.Errorf("cannot read the stored report %s (remove it to go on): %w", path, err)
		}

		if r.Title == title {
			for i := range r.Benchmarks {
				r.Benchmarks[i].Memory = nil
			}
			history = append(history, &reports.Report{Title: title, Time: r.Time, Synthetic: r.Synthetic, Benchmarks: r.Benchmarks})
		}
	}
	return history, nil
}

func readReport(path string) (reports.Report, error) {
	var r reports.Report
	text, err := os.ReadFile(path)
	if err != nil {
		return r, err
	}
	if err := json.Unmarshal(text, &r); err != nil {
		return r, err
	}

	if r.Title == "" && r.Status == "" && r.Time.IsZero() {
		return r, errors.New("it holds no report")
	}
	return r, nil
}

// writeFile renames a whole file into place, so that a killed run leaves no damaged history.
func writeFile(path string, render func(io.Writer) error) error {
	var text bytes.Buffer
	if err := render(&text); err != nil {
		return errors.Join(fmt.Errorf("%s: %w", path, err), removeIfThere(path))
	}

	temporary := path + "." + rand.Text() + ".tmp"
	defer os.Remove(temporary)
	if err := os.WriteFile(temporary, text.Bytes(), 0o644); err != nil {
		return err
	}
	return os.Rename(temporary, path)
}

// removeOurBenchmarks leaves the file alone unless a report wrote it. Its name is
// a common one for the output of go test, which the folder may hold too.
func removeOurBenchmarks(path string) error {
	text, err := os.ReadFile(path)
	if err != nil || !ourBenchmarks.Match(text) {
		return nil
	}
	return os.Remove(path)
}

var ourBenchmarks = regexp.MustCompile(`^# (PASS|UNCLEAR|FAIL) `)

func removeIfThere(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
