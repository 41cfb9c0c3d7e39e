package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	"go.temporal.io/sdk/log"
)

const dialTimeout = 30 * time.Second

var (
	// ErrTemporalConfig means that Temporal's settings in the environment cannot be used.
	ErrTemporalConfig = errors.New("cannot use the settings for Temporal")
	// ErrNoTemporal means that the server cannot be reached, or refuses this client.
	ErrNoTemporal = errors.New("cannot connect to a Temporal server")
)

// Dial connects to Temporal. TLS, an API key and the default namespace come
// from the variables that Temporal's own tools read, such as TEMPORAL_API_KEY.
func (p *Pool) Dial(ctx context.Context, logger *slog.Logger) error {
	// A default profile may hold the key of another server than the one that is named here.
	namesProfile := os.Getenv("TEMPORAL_PROFILE") != "" || os.Getenv("TEMPORAL_CONFIG_FILE") != ""
	options, err := envconfig.LoadClientOptions(envconfig.LoadClientOptionsRequest{DisableFile: !namesProfile})
	if err != nil {
		return fmt.Errorf("%w: %w", ErrTemporalConfig, err)
	}
	options.HostPort = p.Address
	options.Namespace = cmp.Or(p.Namespace, options.Namespace)
	options.Logger = log.NewStructuredLogger(slog.New(warningsOnly{logger.Handler()}))

	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	p.client, err = client.DialContext(ctx, options)
	if err != nil {
		return fmt.Errorf("%w at %s: %w", ErrNoTemporal, p.Address, err)
	}
	return nil
}

// Close ends the connection.
func (p *Pool) Close() { p.client.Close() }

// warningsOnly passes on the warnings and errors of Temporal's client.
type warningsOnly struct{ slog.Handler }

func (warningsOnly) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelWarn }

func (w warningsOnly) WithAttrs(attrs []slog.Attr) slog.Handler {
	return warningsOnly{w.Handler.WithAttrs(attrs)}
}

func (w warningsOnly) Handle(ctx context.Context, record slog.Record) error {
	// A worker logs its own failures, in more detail.
	if record.Message == "Activity error." {
		return nil
	}
	return w.Handler.Handle(ctx, record)
}
