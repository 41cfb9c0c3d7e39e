package cli

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
)

// headerVariable begins the name of each environment variable that gives one URL a header of its own.
const headerVariable = "MYNAH_HEADER"

// takeHeadersFromEnvironment reads MYNAH_HEADER, and every variable such as MYNAH_HEADER_ARCHIVE.
func (a *app) takeHeadersFromEnvironment() error {
	for _, entry := range slices.Sorted(slices.Values(os.Environ())) {
		name, value, _ := strings.Cut(entry, "=")
		if !strings.HasPrefix(name+"_", headerVariable+"_") || strings.TrimSpace(value) == "" {
			continue
		}
		if err := a.network.AddScopedHeader(value); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

// learnUnquotedHeaders masks the words of a header that was typed without quotes.
// The shell makes arguments of them, and the complaint about those would show the key.
func (a *app) learnUnquotedHeaders(args []string) {
	inHeader := false
	for _, arg := range args {
		switch {
		case strings.HasPrefix(arg, "--"):
			inHeader = strings.HasPrefix(arg, "--rpc-header")
		case inHeader && !strings.Contains(arg, ":"):
			a.secrets.LearnHeader(http.Header{"Authorization": {arg}})
		}
	}
}
