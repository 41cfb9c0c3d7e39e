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
	"slices"
	"strings"
	"time"

	"github.com/mynah-indexer/mynah/indexer/env"
)

const (
	pageSize    = 1000
	maxPage     = 64 << 20
	pageTimeout = time.Minute
	pageTries   = 4
)

// subgraph reads a collection as of a block, in pages ordered by id.
type subgraph struct {
	transport http.RoundTripper
	Reference
	block uint64
}

var graphName = regexp.MustCompile(`^[A-Za-z_]\w*(\.[A-Za-z_]\w*)*$`)

func (s subgraph) reader(ctx context.Context) rowReader {
	return func(want *selection, take func([]string, int) error) error {
		fields := "id"
		for _, name := range append([]string{s.Entity}, want.names...) {
			if !graphName.MatchString(name) {
				return fmt.Errorf("%q is not a GraphQL name; map the column to one, such as \"from.id\"", name)
			}
		}
		for _, name := range slices.DeleteFunc(slices.Clone(want.names), func(name string) bool { return name == "id" }) {
			fields += " " + strings.ReplaceAll(name, ".", " { ") + strings.Repeat(" }", strings.Count(name, "."))
		}
		rows := objectRows{want: want, take: take}
		// A server may cap pages below our size, so only an empty one is the end.
		for after := ""; ; {
			page, err := s.page(ctx, fmt.Sprintf("{ rows: %s(first: %d, orderBy: id, orderDirection: asc, block: {number: %d}%s) { %s } }", s.Entity, pageSize, s.block, after, fields))
			if err != nil || len(page) == 0 {
				return err
			}
			for _, object := range page {
				if err := rows.add(object); err != nil {
					return err
				}
			}
			id, _ := json.Marshal(page[len(page)-1]["id"]) // it came from JSON
			previous := after
			if after = fmt.Sprintf(", where: {id_gt: %s}", id); after == previous {
				return errors.New("it gives the same page again, so it does not honour id_gt")
			}
		}
	}
}

func (s subgraph) page(ctx context.Context, query string) (page []map[string]any, err error) {
	for try := range pageTries {
		var answer struct {
			Data   struct{ Rows *[]map[string]any }
			Errors []struct{ Message string }
		}
		switch err = s.post(ctx, query, &answer); {
		case err == nil && len(answer.Errors) > 0:
			return nil, unfinished{fmt.Errorf("the subgraph says: %s", answer.Errors[0].Message)}
		case err == nil && answer.Data.Rows == nil:
			return nil, unfinished{errors.New("the subgraph's answer has no data")}
		case err == nil:
			return *answer.Data.Rows, nil
		case env.IsPermanent(err):
			return nil, unfinished{fmt.Errorf("%w; record the subgraph's answers with --record", err)}
		}
		select {
		case <-time.After(250 * time.Millisecond << try):
		case <-ctx.Done():
		}
	}
	return nil, unfinished{fmt.Errorf("asking the subgraph: %w", err)}
}

func (s subgraph) post(ctx context.Context, query string, answer any) error {
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	body, _ := json.Marshal(map[string]string{"query": query}) // a string cannot fail
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.GraphQL, bytes.NewReader(body))
	if err != nil {
		return errors.New("graphql is not a URL")
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := (&http.Client{Transport: s.transport}).Do(request)
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		return withURL.Err // the URL may hold a key
	}
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(response.Body, maxPage))
	decoder := json.NewDecoder(bytes.NewReader(text))
	if decoder.UseNumber(); err == nil && (response.StatusCode != http.StatusOK || decoder.Decode(answer) != nil) {
		return fmt.Errorf("HTTP %d, and not a GraphQL answer", response.StatusCode)
	}
	return err
}
