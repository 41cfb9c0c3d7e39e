package query

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"
)

// Format is a form in which rows can be streamed.
type Format string

// The formats of Stream. JSON Lines and Parquet are exact. CSV guards text that a spreadsheet would run.
const (
	CSV       Format = "csv"
	JSONLines Format = "jsonl"
	Parquet   Format = "parquet"
)

// formatRules says how DuckDB writes a format.
type formatRules struct {
	spell   spelling
	options string
	// spoiler ends an output that broke off, so that no reader takes it for whole. Parquet needs none, as it lacks its footer.
	spoiler string
}

var formats = map[Format]formatRules{
	CSV:       {spell: spellForCSV, options: "FORMAT csv, HEADER false", spoiler: "\n\"the export failed here, and rows are missing"},
	JSONLines: {spell: spellForJSON, options: "FORMAT json", spoiler: "\nthe export failed here, and rows are missing"},
	Parquet:   {spell: spellForParquet, options: "FORMAT parquet, ROW_GROUP_SIZE 16384"},
}

// midwayError is a failure after some of the output has been written, so that the statement cannot be tried again.
type midwayError struct{ error }

func (e midwayError) Unwrap() error { return e.error }

// Stream writes the answer to one SELECT as it is computed, with no limit on its rows and in memory
// that does not grow with them. If it fails after writing anything, it ends the output in a way that does not parse.
func (e *Engine) Stream(ctx context.Context, w io.Writer, format Format, statement string, params ...Param) (Provenance, error) {
	rules, isKnown := formats[format]
	if !isKnown {
		return Provenance{}, refuse("there is no format %q", format)
	}

	var provenance Provenance
	err := e.run(ctx, statement, params, func(ctx context.Context, p *plan) error {
		provenance = p.provenance

		// To keep rows in order, several threads fill all the memory that they may with rows that wait
		// their turn. One thread holds almost none, and takes half the CPU time.
		if !p.gathers {
			p.threads = 1
		}

		out := &streamOutput{w: w}
		if format == CSV {
			out.header = csvLine((&Result{Columns: p.columns}).Header())
		}

		err := e.session.stream(ctx, p, rules, out)
		switch {
		case err == nil:
			// With no rows, the header is still to be written.
			_, err = out.Write(nil)
			return err
		case out.hasStarted:
			_, _ = io.WriteString(w, rules.spoiler) // the writer may be what failed
			return midwayError{err}
		}
		return err
	})
	return provenance, err
}

// streamOutput holds the header back until there is a row, so that a statement which fails at once writes nothing.
type streamOutput struct {
	w          io.Writer
	header     string
	hasStarted bool
}

func (o *streamOutput) Write(p []byte) (int, error) {
	if !o.hasStarted {
		o.hasStarted = true
		if _, err := io.WriteString(o.w, o.header); err != nil {
			return 0, err
		}
	}
	return o.w.Write(p)
}

// stream has DuckDB write into a named pipe, and copies what comes out of it.
func (s *session) stream(ctx context.Context, p *plan, rules formatRules, out io.Writer) error {
	sql, err := s.spelled(ctx, p, rules.spell)
	if err != nil {
		return err
	}

	path := filepath.Join(s.scratch, "stream")
	reader, writer, err := openPipe(path)
	if err != nil {
		return err
	}
	defer os.Remove(path)
	defer reader.Close()

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)

	copied := make(chan error)
	go func() {
		_, err := io.Copy(out, reader)
		if err != nil {
			// DuckDB must not be left waiting to write until it notices.
			cancel(err)
			_, _ = io.Copy(io.Discard, reader)
		}
		copied <- err
	}()

	err = s.copyQuery(ctx, sql, path, rules.options+", USE_TMP_FILE false")
	if err != nil {
		// DuckDB may keep the pipe open after a failure, which ends the session in any case.
		s.duckDB.Close()
	}
	err = errors.Join(err, writer.Close())

	if copyErr := <-copied; copyErr != nil {
		return copyErr
	}
	return err
}

// openPipe makes a named pipe and opens both ends. The reader sees no end of file
// while the writer is open, even before DuckDB has opened the pipe.
func openPipe(path string) (reader, writer *os.File, err error) {
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		return nil, nil, &os.PathError{Op: "mkfifo", Path: path, Err: err}
	}

	// Opening a pipe for both reading and writing does not wait for the other end.
	writer, err = os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil, nil, err
	}
	reader, err = os.Open(path)
	if err != nil {
		return nil, nil, errors.Join(err, writer.Close())
	}
	return reader, writer, nil
}
