package store

import (
	"errors"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"

	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer/segment"
)

func TestALostManifestDoesNotMakeGarbageOfTheDataset(t *testing.T) {
	ctx := t.Context()
	endpoint, _ := StartS3(t)
	s := Must(Open("s3://" + Bucket + "/lost?endpoint=" + endpoint))(t)

	const file = "segments/token__transfer/0000000000-0000000009-0123abcd.parquet"
	for _, name := range []string{file, indexName([]byte("a manifest"))} {
		Must(s.put(ctx, name, strings.NewReader("x"), 1, minio.PutObjectOptions{}))(t)
	}
	if _, err := s.Collect(ctx, 0, false); !errors.Is(err, segment.ErrDamaged) {
		t.Fatalf("the error is %v", err)
	}
	Must(s.stat(ctx, file))(t)

	// After a rewind to nothing, the same file is garbage.
	Check(t, s.uncommit(ctx))
	if garbage := Must(s.Collect(ctx, 0, false))(t); len(garbage.Objects) != 1 || garbage.Objects[0] != file {
		t.Errorf("the collection removed %q", garbage.Objects)
	}
}
