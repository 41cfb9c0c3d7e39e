package fleet

import (
	"context"
	"encoding/pem"
	"errors"
	"log/slog"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.temporal.io/api/workflowservice/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/mynah-indexer/mynah/harness/testkit"
)

// keyedTemporal answers a client's first call, if that has the right API key.
type keyedTemporal struct {
	workflowservice.UnimplementedWorkflowServiceServer
}

func (keyedTemporal) GetSystemInfo(ctx context.Context, _ *workflowservice.GetSystemInfoRequest) (*workflowservice.GetSystemInfoResponse, error) {
	if !slices.Contains(metadata.ValueFromIncomingContext(ctx, "authorization"), "Bearer SECRETkey") {
		return nil, status.Error(codes.Unauthenticated, "no valid key")
	}
	return &workflowservice.GetSystemInfoResponse{}, nil
}

func TestTemporalIsReachedWithTLSAndAnAPIKey(t *testing.T) {
	service := grpc.NewServer()
	workflowservice.RegisterWorkflowServiceServer(service, keyedTemporal{})
	server := httptest.NewUnstartedServer(service)
	server.EnableHTTP2 = true
	server.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	server.StartTLS()
	defer server.Close()

	// The default profile has the right key, but must be used only when it is asked for.
	dir := t.TempDir()
	authority := filepath.Join(dir, "authority.pem")
	testkit.Check(t, os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	testkit.Check(t, os.Mkdir(filepath.Join(dir, "temporalio"), 0o700))
	testkit.Check(t, os.WriteFile(filepath.Join(dir, "temporalio/temporal.toml"), []byte("[profile.default]\napi_key = 'SECRETkey'\n"), 0o600))
	t.Setenv("XDG_CONFIG_HOME", dir)

	trust := "TEMPORAL_TLS_SERVER_CA_CERT_PATH=" + authority
	for name, c := range map[string]struct {
		variables []string
		want      error
		says      string
	}{
		"a key":               {variables: []string{trust, "TEMPORAL_API_KEY=SECRETkey"}},
		"a named profile":     {variables: []string{trust, "TEMPORAL_PROFILE=default"}},
		"no key":              {variables: []string{trust}, want: ErrNoTemporal, says: "no valid key"},
		"a wrong key":         {variables: []string{trust, "TEMPORAL_API_KEY=SECRETother"}, want: ErrNoTemporal, says: "no valid key"},
		"an unknown server":   {variables: []string{"TEMPORAL_API_KEY=SECRETkey"}, want: ErrNoTemporal, says: "certificate"},
		"a missing authority": {variables: []string{trust + ".missing"}, want: ErrTemporalConfig},
	} {
		t.Run(name, func(t *testing.T) {
			for _, variable := range c.variables {
				name, value, _ := strings.Cut(variable, "=")
				t.Setenv(name, value)
			}

			pool := &Pool{Address: server.Listener.Addr().String()}
			err := pool.Dial(t.Context(), slog.New(slog.DiscardHandler))
			if !errors.Is(err, c.want) {
				t.Fatalf("%v, not %v", err, c.want)
			}
			if err == nil {
				pool.Close()
			} else if !strings.Contains(err.Error(), c.says) || strings.Contains(err.Error(), "SECRET") {
				t.Error(err)
			}
		})
	}
}
