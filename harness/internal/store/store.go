// Package store keeps a dataset, its tapes and its finished spans under a prefix
// in S3. docs/dataset-format.md describes the layout.
//
// Many workers write to a store at once, any of them may die, and S3 has no
// transactions. The store stays whole because of three rules:
//
//   - Segments, tapes and inputs are named by their hashes. Writing one twice is
//     harmless, and every reader checks what it gets.
//   - An object is written only after everything that it names. A span's record
//     follows its files, and the manifest follows its index.
//   - The manifest is the only commit, and is replaced by a conditional write. A
//     server that ignores such conditions is refused.
//
// Whatever the manifest does not name is garbage, unless a job still holds a lease.
package store

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path"
	"strings"
	"sync/atomic"
	"time"

	"github.com/minio/minio-go/v7"
)

// These are a store's folders, beside that of its segments.
const (
	spansFolder   = "spans"
	tapesFolder   = "tapes"
	inputsFolder  = "inputs"
	indexesFolder = "indexes"
	leasesFolder  = "jobs"
	// AuditsFolder holds a store of its own for each audit that is under way.
	AuditsFolder = "audits"
)

// ErrConfig means that a store is named wrongly, refuses the credentials, or is on a server that cannot keep one.
var ErrConfig = errors.New("cannot use the store")

// Store is one prefix in a bucket. It is safe for concurrent use.
type Store struct {
	server         *server
	bucket, prefix string
}

// server is what the stores on one S3 server share.
type server struct {
	client *minio.Client
	// answerWait is how long the server may stay silent.
	answerWait time.Duration
	// honoursConditions is set once the server has been seen to refuse conditional writes that it should.
	honoursConditions atomic.Bool
}

// patience says how hard a request is tried.
type patience struct {
	answerWait time.Duration
	tries      int
}

var (
	onlyCopy = patience{answerWait: time.Minute, tries: 6}
	// oneOfSeveral gives up soon, since another copy is a better bet than waiting.
	oneOfSeveral = patience{answerWait: 5 * time.Second, tries: 1}
)

// IsURL tells a store from a path.
func IsURL(text string) bool { return strings.HasPrefix(strings.ToLower(text), "s3://") }

// Open takes s3://bucket/prefix, with ?endpoint=URL if the server is not the environment's.
func Open(location string) (*Store, error) { return open(location, onlyCopy) }

func open(location string, effort patience) (*Store, error) {
	u, err := url.Parse(strings.TrimSpace(location))
	if err != nil || u.Scheme != "s3" || u.Host == "" || u.User != nil {
		return nil, fmt.Errorf("%w: expected s3://bucket/prefix, with credentials in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY", ErrConfig)
	}

	endpoint := cmp.Or(u.Query().Get("endpoint"), os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), "https://s3.amazonaws.com")
	client, err := newClient(endpoint, effort)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrConfig, err)
	}

	return &Store{
		server: &server{client: client, answerWait: effort.answerWait},
		bucket: u.Host,
		prefix: strings.TrimPrefix(path.Clean("/"+u.Path), "/"),
	}, nil
}

func newClient(endpoint string, effort patience) (*minio.Client, error) {
	u, err := url.Parse(endpoint)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("its endpoint is not a URL that starts with http:// or https://")
	}

	secure := u.Scheme == "https"
	transport, err := minio.DefaultTransport(secure)
	if err != nil {
		return nil, err
	}
	transport.ResponseHeaderTimeout = effort.answerWait
	transport.MaxIdleConnsPerHost = atOnce

	return minio.New(u.Host, &minio.Options{
		Creds:      credentialChain(),
		Secure:     secure,
		Transport:  transport,
		MaxRetries: effort.tries,
		Region:     cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")),
	})
}

// String names the store without its server.
func (s *Store) String() string { return "s3://" + path.Join(s.bucket, s.prefix) }

// Server is the host that the store is reached at.
func (s *Store) Server() string { return s.server.client.EndpointURL().Host }

// At returns the store that a String names, on the same server.
func (s *Store) At(location string) *Store {
	bucket, prefix, _ := strings.Cut(path.Clean(strings.TrimPrefix(location, "s3://")), "/")
	return &Store{server: s.server, bucket: bucket, prefix: prefix}
}

// Holds reports whether another store is this one or lies within it.
func (s *Store) Holds(other *Store) bool {
	return strings.HasPrefix(other.String()+"/", s.String()+"/")
}
