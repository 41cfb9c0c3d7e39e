package store

import (
	"context"
	"path"
	"time"

	"github.com/minio/minio-go/v7"
)

const (
	// LeaseEvery is how often a job renews its lease.
	LeaseEvery = 30 * time.Second
	// leaseLife is how long after its last renewal a job counts as ended.
	leaseLife = 5 * time.Minute
)

// Lease says that a job is at work. A grace period alone would not protect it
// from a collection, since it may run for longer, and rely on spans that are older still.
func (s *Store) Lease(ctx context.Context, job string) error {
	return s.putBytes(ctx, path.Join(leasesFolder, job), []byte(job), minio.PutObjectOptions{})
}

// EndLease says that a job has ended.
func (s *Store) EndLease(ctx context.Context, job string) error {
	return s.remove(ctx, path.Join(leasesFolder, job))
}

// leased reports whether a job has renewed its lease within leaseLife, or within grace if that is longer.
func (s *Store) leased(ctx context.Context, grace time.Duration) (bool, error) {
	for info, err := range s.list(ctx, leasesFolder) {
		if err != nil {
			return false, err
		}
		if time.Since(info.LastModified) < max(grace, leaseLife) {
			return true, nil
		}
	}
	return false, nil
}
