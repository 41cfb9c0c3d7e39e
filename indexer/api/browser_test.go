package api_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer/api"
)

// appPage asks the server that its URL's fragment names. The token and the JSON make the browser ask for leave first.
const appPage = `<!doctype html><body><script>
fetch(location.hash.slice(1) + "/sql", {
	method: "POST",
	headers: {"Authorization": "Bearer sesame", "Content-Type": "application/json"},
	body: JSON.stringify({q: "SELECT block_number FROM token__transfer WHERE block_number = 9"}),
}).then(response => response.json()).then(
	answer => document.body.textContent = "read block " + answer.rows[0].block_number,
	error => document.body.textContent = "refused with " + error.name,
);
</script>`

// render returns a page as Chromium leaves it. The browser can reach only loopback.
func render(t *testing.T, chromium, page string) string {
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
		"--disable-background-networking", "--disable-component-update",
		"--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
		"--user-data-dir=" + t.TempDir(), "--virtual-time-budget=30000", "--dump-dom",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}

	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	return string(Must(exec.CommandContext(ctx, chromium, append(args, page)...).Output())(t))
}

func TestABrowserReadsOnlyFromAnAllowedOrigin(t *testing.T) {
	t.Parallel()
	chromium := Program(t, "chromium")

	// The two sites differ only in their ports.
	startSite := func() string {
		site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, appPage) }))
		t.Cleanup(site.Close)
		return site.URL
	}
	allowed := startSite()
	other := startSite()
	source, _ := smallDataset(t)
	server := serve(t, source, api.Options{Token: "sesame", Origins: []string{allowed}})

	for site, want := range map[string]string{allowed: "<body>read block 9<", other: "<body>refused with TypeError<"} {
		if page := render(t, chromium, site+"/#"+server); !strings.Contains(page, want) {
			t.Errorf("no %s in %s", want, page)
		}
	}
}
