package store

import (
	"crypto/md5"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"

	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
)

// TestMain keeps every test from the machine's own credentials, and from its metadata address.
func TestMain(m *testing.M) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			_ = os.Unsetenv(name)
		}
	}
	_ = os.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	_ = os.Setenv("AWS_SHARED_CREDENTIALS_FILE", os.DevNull)
	_ = os.Setenv("AWS_CONFIG_FILE", os.DevNull)
	_ = os.Setenv("AWS_REGION", "us-east-1")
	os.Exit(m.Run())
}

// fakeS3 keeps objects in memory. It knows only PUT and GET.
type fakeS3 struct {
	// ignores names a conditional header that it passes over, and rejects one that it answers with an error.
	ignores, rejects string

	mu            sync.Mutex
	objects       map[string][]byte
	requests      int
	authorization string
}

func (f *fakeS3) start(t *testing.T) (location string) {
	f.objects = map[string][]byte{}
	server := httptest.NewServer(f)
	t.Cleanup(server.Close)
	return "s3://bucket/prefix?endpoint=" + server.URL
}

func (f *fakeS3) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.requests++
	f.authorization = r.Header.Get("Authorization")

	refuse := func(status int, code string) {
		w.WriteHeader(status)
		fmt.Fprintf(w, "<Error><Code>%s</Code></Error>", code)
	}
	r.Header.Del(f.ignores)
	data, exists := f.objects[r.URL.Path]
	etag := fmt.Sprintf(`"%x"`, md5.Sum(data))

	switch match := r.Header.Get("If-Match"); {
	case r.Header.Get(f.rejects) != "":
		refuse(http.StatusNotImplemented, "NotImplemented")
	case exists && r.Header.Get("If-None-Match") == "*", match != "" && match != etag:
		refuse(http.StatusPreconditionFailed, "PreconditionFailed")
	case r.Method == http.MethodPut:
		f.objects[r.URL.Path], _ = io.ReadAll(r.Body)
	case !exists:
		refuse(http.StatusNotFound, "NoSuchKey")
	default:
		w.Header().Set("ETag", etag)
		w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
		_, _ = w.Write(data)
	}
}

func TestAServerThatIgnoresConditionsIsRefused(t *testing.T) {
	t.Parallel()
	for _, server := range []*fakeS3{{ignores: "If-Match"}, {ignores: "If-None-Match"}, {rejects: "If-Match"}} {
		s := Must(Open(server.start(t)))(t)
		_, err := s.PutInput(t.Context(), "a job's nest")
		if !errors.Is(err, ErrConfig) || !strings.Contains(err.Error(), "If-Match and If-None-Match") {
			t.Errorf("ignoring %q and rejecting %q: %v", server.ignores, server.rejects, err)
		}

		err = s.commitOver(t.Context(), nil, &segment.Manifest{Cuts: []segment.Cut{{}}}, Index{})
		if !errors.Is(err, ErrConfig) || server.objects["/bucket/prefix/"+manifestName] != nil {
			t.Errorf("a commit gave %v", err)
		}
	}

	sound := &fakeS3{}
	s := Must(Open(sound.start(t)))(t)
	Must(s.PutInput(t.Context(), "first"))(t)
	Must(s.At("s3://bucket/other").PutInput(t.Context(), "second"))(t)
	if sound.requests != 4 {
		t.Errorf("two writes and one probe took %d requests", sound.requests)
	}
}

func TestCredentialsComeFromTheUsualChain(t *testing.T) {
	var lookups atomic.Int32
	const role = `{"Code": "Success", "AccessKeyId": %q, "SecretAccessKey": "s", "Token": "t", "Expiration": "2999-01-01T00:00:00Z"}`
	metadata := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		lookups.Add(1)
		switch r.URL.Path {
		case "/latest/api/token", "/latest/meta-data/iam/security-credentials/":
			fmt.Fprint(w, "worker")
		case "/latest/meta-data/iam/security-credentials/worker":
			fmt.Fprintf(w, role, "INSTANCE")
		case "/container":
			fmt.Fprintf(w, role, "CONTAINER")
		case "/sts":
			fmt.Fprint(w, `<AssumeRoleWithWebIdentityResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/"><AssumeRoleWithWebIdentityResult><Credentials>
				<AccessKeyId>POD</AccessKeyId><SecretAccessKey>s</SecretAccessKey><Expiration>2999-01-01T00:00:00Z</Expiration>
				</Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>`)
		}
	}))
	defer metadata.Close()
	noRole := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		lookups.Add(1)
		http.NotFound(w, r)
	}))
	defer noRole.Close()

	file := filepath.Join(t.TempDir(), "credentials")
	Check(t, os.WriteFile(file, []byte("[default]\naws_access_key_id = FILE\naws_secret_access_key = s\n"), 0o600))

	// Each step adds a source that comes earlier in the chain than those before it.
	t.Setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", noRole.URL)
	for _, step := range []struct {
		variables []string
		key       string
		looks     bool
	}{
		{},
		{variables: []string{"AWS_EC2_METADATA_DISABLED=false"}, looks: true},
		{variables: []string{"AWS_EC2_METADATA_SERVICE_ENDPOINT=" + metadata.URL}, key: "INSTANCE", looks: true},
		{variables: []string{"AWS_CONTAINER_CREDENTIALS_FULL_URI=" + metadata.URL + "/container"}, key: "CONTAINER", looks: true},
		{variables: []string{"AWS_ENDPOINT_URL_STS=" + metadata.URL + "/sts", "AWS_WEB_IDENTITY_TOKEN_FILE=" + file}, key: "POD", looks: true},
		{variables: []string{"AWS_SHARED_CREDENTIALS_FILE=" + file}, key: "FILE"},
		{variables: []string{"AWS_ACCESS_KEY_ID=VARIABLE", "AWS_SECRET_ACCESS_KEY=s"}, key: "VARIABLE"},
	} {
		for _, variable := range step.variables {
			name, value, _ := strings.Cut(variable, "=")
			t.Setenv(name, value)
		}
		server := &fakeS3{}
		s := Must(Open(server.start(t)))(t)

		lookups.Store(0)
		Check(t, s.Lease(t.Context(), "job"))
		first := lookups.Load()
		Check(t, s.Lease(t.Context(), "job"))

		_, signer, _ := strings.Cut(server.authorization, "Credential=")
		signer, _, _ = strings.Cut(signer, "/")
		if signer != step.key || (first > 0) != step.looks || lookups.Load() != first {
			t.Errorf("%v: signed by %q, after %d and then %d lookups", step.variables, signer, first, lookups.Load())
		}
	}
}

func TestADamagedCopyIsPassedOverAndLeavesNoFile(t *testing.T) {
	t.Parallel()
	damaged, sound := &fakeS3{}, &fakeS3{}
	locations := []string{damaged.start(t), sound.start(t)}
	stored := Must(Must(Open(locations[1]))(t).PutInput(t.Context(), "rows"))(t)
	file := segment.Segment{File: "t/1.parquet", Hash: stored.Hash, Bytes: stored.Bytes, Range: segment.Range{From: 5, To: 9}}
	content := sound.objects["/bucket/prefix/"+stored.Name]
	Check(t, Must(Open(locations[0]))(t).putBytes(t.Context(), "segments/"+file.File, append(content, 0), minio.PutObjectOptions{}))

	dir := t.TempDir()
	mirror := Must(NewMirror(locations, dir, slog.New(slog.DiscardHandler)))(t)
	err := mirror.Fetch(t.Context(), file)
	left := Must(os.ReadDir(filepath.Join(dir, "segments/t")))(t)
	if !errors.Is(err, snapshot.ErrNoCopy) || !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), "blocks 5 to 9") || len(left) > 0 {
		t.Errorf("%v, leaving %v", err, left)
	}

	sound.objects["/bucket/prefix/segments/"+file.File] = content
	mirror = Must(NewMirror(locations, dir, slog.New(slog.DiscardHandler)))(t)
	damaged.requests = 0
	for range 3 {
		Check(t, mirror.Fetch(t.Context(), file))
	}
	if got := ReadFile(t, filepath.Join(dir, "segments", file.File)); string(got) != string(content) || damaged.requests != 1 {
		t.Errorf("the damaged copy was asked %d times, and the file has %q", damaged.requests, got)
	}
}

func TestAStoreHoldsOnlyWhatLiesWithinIt(t *testing.T) {
	t.Parallel()
	s := Must(Open(" s3://bucket/team/ "))(t)
	for location, want := range map[string]bool{
		"s3://bucket/team":          true,
		"s3://bucket/team/usdc":     true,
		"s3://bucket/teammate":      false,
		"s3://bucket/team/../other": false,
		"s3://other/team":           false,
	} {
		if s.Holds(s.At(location)) != want {
			t.Errorf("%s: not %t", location, want)
		}
	}
}
