package fleet

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.temporal.io/sdk/temporal"

	"github.com/mynah-indexer/mynah/harness/internal/store"
	"github.com/mynah-indexer/mynah/indexer/proof"
	"github.com/mynah-indexer/mynah/indexer/rpc"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify/replay"
)

// These are the program's exit codes.
const (
	exitFailed     = 1
	exitBadInput   = 2
	exitUnfinished = 3
)

// maxUnfitAttempts lets a new job find another worker while a pool is being changed.
const maxUnfitAttempts = 5

var (
	// errUnfit is a job that another worker may be able to do.
	errUnfit = errors.New("this worker cannot take the job")

	// ErrNoEndpoint and ErrNoGateway mean that a worker was started without something that a job needs.
	ErrNoEndpoint = fmt.Errorf("%w: it has no endpoint", errUnfit)
	ErrNoGateway  = fmt.Errorf("%w: the nest has [[ipfs]], and it has no gateway", errUnfit)
)

// failure turns an error into one for the workflow's history.
func (w *Worker) failure(p plan, work *Running, err error) error {
	code, final := w.classify(p, work.Attempt, err)
	message := work.Work + ": " + w.withoutServers(w.Explain(err))
	return temporal.NewApplicationErrorWithOptions(message, strconv.Itoa(code), temporal.ApplicationErrorOptions{NonRetryable: final})
}

// classify returns the exit code of an error, and whether it is useless to try the work again.
func (w *Worker) classify(p plan, attempt int, err error) (code int, final bool) {
	// What is wrong with this worker's own configuration may be right on another.
	// Once a worker has settled the job, a fit one is known to exist.
	isUnfit := errors.Is(err, errUnfit) || errors.Is(err, store.ErrConfig) || p.Kind == Live && errors.Is(err, rpc.ErrWrongChain)
	if isUnfit {
		return exitBadInput, p.Area == "" && attempt >= maxUnfitAttempts
	}

	_, missed := errors.AsType[*tapes.Miss](err)
	tapeLacks := missed || errors.Is(err, replay.ErrNotCovered)

	// To an audit, a tape that is not what it claims to be is a failed check.
	if p.Kind == Audit && (tapeLacks && p.Whole || errors.Is(err, tapes.ErrDamaged)) {
		return exitFailed, true
	}

	code = w.ExitCode(err)
	return code, code != exitUnfinished || tapeLacks || errors.Is(err, proof.ErrUnknownRules)
}

// serverPattern matches a URL, or an IP address with or without a port.
var serverPattern = regexp.MustCompile(`https?://[^\s"]+|\b\d{1,3}(\.\d{1,3}){3}(:\d+)?|\[[0-9a-f:]+\](:\d+)?`)

// withoutServers makes a message fit for a workflow's history, which others can read. The worker's own log has it whole.
func (w *Worker) withoutServers(message string) string {
	const hidden = "(a worker's endpoint)"
	message = string(w.Secrets.Mask([]byte(message)))
	message = serverPattern.ReplaceAllString(message, hidden)

	// A failed lookup names the bare host.
	servers := slices.Concat(w.Settings.Endpoints, w.Settings.StateEndpoints, w.Settings.TraceEndpoints, w.Settings.Gateways, []string{"//" + w.Server.Server()})
	for _, server := range servers {
		u, err := url.Parse(strings.TrimSpace(server))
		if err != nil || u.Hostname() == "" {
			continue
		}
		host := regexp.MustCompile(`\b` + regexp.QuoteMeta(u.Hostname()) + `\b(:\d+)?`)
		message = host.ReplaceAllLiteralString(message, hidden)
	}
	return message
}
