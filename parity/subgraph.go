package parity

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/mynah-indexer/mynah/indexer/env"
)

const (
	pageRows     = 1000
	maxPageBytes = 64 << 20
	pageTimeout  = time.Minute
	pageTries    = 4
)

// ErrNotRecorded means that a tape was asked for a subgraph's answer that it does not have.
var ErrNotRecorded = errors.New("the subgraph's answers are not on the tape")

// subgraph reads a collection in pages, ordered by id.
type subgraph struct {
	transport http.RoundTripper
	url       string
	entity    string
	// block is the one to read as of. If it is nil, that is the subgraph's latest.
	block *uint64
}

func (s subgraph) reader(ctx context.Context) rowReader {
	return func(want *selection, take rowTaker) error {
		fields, err := s.selectionSet(want.names)
		if err != nil {
			return err
		}

		// A server may cap pages below our size, so only an empty one is the end.
		rows := objectRows{want: want, take: take}
		lastID := ""
		for {
			page, err := s.page(ctx, s.query(fields, lastID))
			if err != nil || len(page) == 0 {
				return err
			}
			for _, object := range page {
				if err := rows.add(object); err != nil {
					return err
				}
			}

			id, _ := json.Marshal(page[len(page)-1]["id"]) // It came from JSON.
			if string(id) == lastID {
				return errors.New("it gives the same page again, so it does not honour id_gt")
			}
			lastID = string(id)
		}
	}
}

var graphName = regexp.MustCompile(`^[A-Za-z_]\w*(\.[A-Za-z_]\w*)*$`)

// selectionSet spells the fields to ask for. A name such as from.id becomes from { id }.
func (s subgraph) selectionSet(names []string) (string, error) {
	for _, name := range append([]string{s.entity}, names...) {
		if !graphName.MatchString(name) {
			return "", fmt.Errorf("%q is not a GraphQL name; map the column to one, such as \"from.id\"", name)
		}
	}

	fields := []string{"id"}
	for _, name := range names {
		if name != "id" {
			fields = append(fields, strings.ReplaceAll(name, ".", " { ")+strings.Repeat(" }", strings.Count(name, ".")))
		}
	}
	return strings.Join(fields, " "), nil
}

// query asks for the page after an id, which is JSON, or for the first page if that is empty.
// Recorded answers are found by this text, so it cannot change.
func (s subgraph) query(fields, afterID string) string {
	arguments := fmt.Sprintf("first: %d, orderBy: id, orderDirection: asc", pageRows)
	if s.block != nil {
		arguments += fmt.Sprintf(", block: {number: %d}", *s.block)
	}
	if afterID != "" {
		arguments += fmt.Sprintf(", where: {id_gt: %s}", afterID)
	}
	return fmt.Sprintf("{ rows: %s(%s) { %s } }", s.entity, arguments, fields)
}

type graphAnswer struct {
	Data   struct{ Rows *[]map[string]any }
	Errors []struct{ Message string }
}

// page asks a query, and tries again if it gets no GraphQL answer.
func (s subgraph) page(ctx context.Context, query string) ([]map[string]any, error) {
	for try := 0; ; try++ {
		answer, err := s.post(ctx, query)
		switch {
		case err == nil && len(answer.Errors) > 0:
			return nil, unfinished{fmt.Errorf("the subgraph says: %s", answer.Errors[0].Message)}
		case err == nil && answer.Data.Rows == nil:
			return nil, unfinished{errors.New("the subgraph's answer has no data")}
		case err == nil:
			return *answer.Data.Rows, nil
		case env.IsMiss(err):
			return nil, unfinished{fmt.Errorf("%w: %w", ErrNotRecorded, err)}
		case env.IsPermanent(err) || try+1 == pageTries:
			return nil, unfinished{fmt.Errorf("asking the subgraph: %w", err)}
		}

		select {
		case <-time.After(250 * time.Millisecond << try):
		case <-ctx.Done():
			return nil, unfinished{context.Cause(ctx)}
		}
	}
}

// post returns no error that holds the URL, which may hold a key.
func (s subgraph) post(ctx context.Context, query string) (*graphAnswer, error) {
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()

	body, _ := json.Marshal(map[string]string{"query": query}) // A string cannot fail.
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url, bytes.NewReader(body))
	if err != nil {
		return nil, errors.New("graphql is not a URL")
	}
	request.Header.Set("Content-Type", "application/json")

	client := http.Client{Transport: s.transport}
	response, err := client.Do(request)
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		return nil, withURL.Err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(response.Body, maxPageBytes))
	if err != nil {
		return nil, err
	}

	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var answer graphAnswer
	if response.StatusCode != http.StatusOK || decoder.Decode(&answer) != nil {
		return nil, fmt.Errorf("HTTP %d, and not a GraphQL answer", response.StatusCode)
	}
	return &answer, nil
}
