package parity

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"

	"github.com/mynah-indexer/mynah/indexer/userfile"
)

const (
	// peekSize is how much of a text file is looked at to find its format and its header.
	peekSize = 256 << 10
	// sourceTimeout bounds a reference's command or statement.
	sourceTimeout = time.Hour
)

// fileReader tells a file's format from its contents, since a command's output has no name.
func fileReader(path string) rowReader {
	return func(want *selection, take rowTaker) error {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()

		raw := bufio.NewReader(file)
		magic, _ := raw.Peek(4) // A shorter file is text.
		switch {
		case string(magic) == "PAR1":
			return readParquet(file, want, take)
		case string(magic) == "PK\x03\x04" || bytes.HasPrefix(magic, []byte("\x1f\x8b")):
			return errors.New("it is a spreadsheet or an archive; give CSV, JSON, JSON Lines or Parquet")
		}
		return readText(bufio.NewReaderSize(userfile.Text(raw), peekSize), want, take)
	}
}

func readText(text *bufio.Reader, want *selection, take rowTaker) error {
	start, err := text.Peek(peekSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}

	content := bytes.TrimSpace(start)
	switch {
	case len(content) == 0 && len(start) < peekSize:
		return nil
	case bytes.HasPrefix(content, []byte("[")):
		return readJSON(text, true, want, take)
	case bytes.HasPrefix(content, []byte("{")):
		return readJSON(text, false, want, take)
	}
	return readCSV(text, start, want, take)
}

// commandReader reads what a program prints, in any format that a file may have.
func commandReader(ctx context.Context, dir string, command, env []string) rowReader {
	return func(want *selection, take rowTaker) error {
		output, err := os.CreateTemp("", "mynah-reference-")
		if err != nil {
			return unfinished{err}
		}
		defer os.Remove(output.Name())
		defer output.Close()

		ctx, cancel := context.WithTimeout(ctx, sourceTimeout)
		defer cancel()
		var stderr bytes.Buffer
		cmd := exec.CommandContext(ctx, command[0], command[1:]...)
		cmd.Dir = dir
		cmd.Env = append(os.Environ(), env...)
		cmd.Stdout = output
		cmd.Stderr = &stderr
		cmd.WaitDelay = time.Second

		if err := cmd.Run(); err != nil {
			lastWords := bytes.TrimSpace(stderr.Bytes()[max(0, stderr.Len()-2000):])
			return unfinished{fmt.Errorf("%s: %w: %s", command[0], cmp.Or(ctx.Err(), err), lastWords)}
		}
		return fileReader(output.Name())(want, take)
	}
}
