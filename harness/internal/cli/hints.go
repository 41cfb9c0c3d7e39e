package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"

	"github.com/mynah-indexer/mynah/ci/gate"
	"github.com/mynah-indexer/mynah/harness/internal/demo"
	"github.com/mynah-indexer/mynah/harness/internal/endpoint"
	"github.com/mynah-indexer/mynah/harness/internal/fleet"
	"github.com/mynah-indexer/mynah/harness/internal/live"
	"github.com/mynah-indexer/mynah/harness/internal/mirror"
	"github.com/mynah-indexer/mynah/harness/internal/publish"
	"github.com/mynah-indexer/mynah/harness/internal/scaffold"
	"github.com/mynah-indexer/mynah/harness/internal/trial"
	"github.com/mynah-indexer/mynah/harness/internal/trial/stage"
	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/hot"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/query"
	"github.com/mynah-indexer/mynah/indexer/rpc"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/parity"
	"github.com/mynah-indexer/mynah/reports"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify/replay"
)

// A hint tells the user what to do about one kind of error. Other packages say
// what went wrong, and only the hint names the flag or command that helps.
type hint struct {
	matches matcher
	// advice follows the error's message and a semicolon.
	advice string
	// adviceFor is used instead where the advice depends on the error.
	adviceFor func(error) string
}

// hints are tried in order, and the first that matches is shown. Keep them
// sorted by package, with a narrower kind of error before a wider one.
var hints = []hint{
	{matches: isType[*demo.OccupiedError], advice: "name another folder with --out"},

	{matches: is(gate.ErrExists), advice: "to renew its baselines, use --update"},
	{matches: is(gate.ErrNoFile), advice: "write one with `mynah gate --init TAPE`"},

	{matches: is(endpoint.ErrSeveralHosts), advice: "in the place of --rpc-header, give each its own with MYNAH_HEADER_1='URL Name: value' and so on"},

	{matches: is(fleet.ErrNoEndpoint), advice: "give it one with --rpc"},
	{matches: is(fleet.ErrNoGateway), advice: "give it one with --ipfs"},
	{matches: is(fleet.ErrNoTemporal), advice: "check --temporal, and TEMPORAL_API_KEY or TEMPORAL_TLS if the server needs them"},

	{matches: is(mirror.ErrForeignSchema), advice: "name another with --schema"},
	{matches: is(mirror.ErrOtherData), advice: "name another with --schema, or copy everything again with --rebuild"},
	{matches: is(parity.ErrNotRecorded), advice: "record the subgraph's answers with --record"},

	{matches: isType[*indexer.SettingError], adviceFor: adviseSetting},
	{matches: isType[*indexer.FinalChangedError], adviceFor: adviseRewind},
	{matches: is(indexer.ErrNoGateway), advice: "name one with --ipfs URL or MYNAH_IPFS"},
	{matches: is(indexer.ErrNotFinal), advice: "--to sets the last block"},
	{matches: is(indexer.ErrWouldDrop), advice: "--drop allows that, and --data names another folder"},
	{matches: is(indexer.ErrUnresolved), advice: "run the backfill again, perhaps with another --ipfs or a longer --ipfs-deadline"},

	{matches: isType[*live.MemoryError], advice: "raise --max-memory, or lower --concurrency or --sql-slots"},

	{matches: is(replay.ErrNoRun, tapes.ErrDiverged), advice: "without --exact, a backfill replays the tape by content"},
	{matches: is(replay.ErrNotEmpty), advice: "name another folder with --data"},

	{matches: is(rpc.ErrNoEndpoint), advice: "give --rpc URL, set MYNAH_RPC, or add rpc_urls to the nest"},
	{matches: is(rpc.ErrWebSocket), advice: "give the provider's http:// or https:// URL with --rpc; `run` takes the WebSocket with --ws"},
	{matches: isLiveExhaustion, adviceFor: adviseEndpoints},

	{matches: is(nest.ErrExists), advice: "choose another --dir"},
	{matches: is(nest.ErrNotFound), advice: "name the nest's folder with --dir, or create one with `mynah init`"},

	{matches: is(publish.ErrTooLarge), advice: "raise --max-size"},

	{matches: pastLimit(query.TimeLimit), advice: "narrow it, or raise --max-time"},
	{matches: pastLimit(query.MemoryLimit), advice: "narrow it, or raise --max-memory"},
	{matches: pastLimit(query.RowLimit), advice: "add a LIMIT, export it with `mynah sql --output`, or raise --max-rows and --max-memory"},

	{matches: isType[*scaffold.NoABIError], advice: "or give the ABI with --abi FILE"},
	{matches: isType[*scaffold.WrongChainError], advice: "change --chain or --rpc"},

	{matches: isType[*segment.NoDatasetError], advice: "run `mynah backfill`, or name the dataset with --data"},
	{matches: is(segment.ErrUnchecked), advice: "`mynah verify chain --go-live` does that"},
	{matches: advisesAnotherFolder, advice: "--data names the folder"},

	{matches: is(trial.ErrNoConfig), advice: "write one with `mynah trial --init`"},
	{matches: is(trial.ErrNoNest), advice: "write one there with `mynah init`"},
	{matches: is(stage.ErrTooLarge), advice: "cut the tape with `mynah tape slice`, or set from and to under [chain] in trial.toml"},
}

// advisesAnotherFolder matches those errors about a dataset whose remedy is another data folder.
func advisesAnotherFolder(err error) bool {
	aboutDataset := is(segment.ErrMismatch, segment.ErrDamaged, segment.ErrLocked, hot.ErrForeign)
	return aboutDataset(err) && strings.Contains(err.Error(), " data folder")
}

func (h hint) say(err error) string {
	if h.adviceFor != nil {
		return h.adviceFor(err)
	}
	return h.advice
}

func adviseSetting(err error) string {
	setting, _ := errors.AsType[*indexer.SettingError](err)
	return "change --" + setting.Setting
}

func adviseRewind(err error) string {
	changed, _ := errors.AsType[*indexer.FinalChangedError](err)
	if changed.Intact == nil {
		return "check the endpoints, or start again in a new --data folder"
	}
	return fmt.Sprintf("if the endpoints are right, run `mynah rewind --to %d` and start again", changed.Intact.Number)
}

// adviseEndpoints names the flags behind the remedies that the error gives for each endpoint.
func adviseEndpoints(err error) string {
	if errors.Is(err, rpc.ErrUnreliable) {
		return "see --rpc and --prove. `mynah verify chain` checks the rows that earlier runs took from it"
	}
	return "see --rpc, --timeout and --concurrency"
}

func isLiveExhaustion(err error) bool {
	return isType[*rpc.ExhaustedError](err) && !errors.Is(err, replay.ErrNotCovered)
}

// explain returns an error's message, safe for a terminal, with what to do about it.
func explain(err error) string {
	lines := reports.PrintableLines(err.Error())

	// Joined errors often repeat one cause.
	message := strings.Join(slices.Compact(lines), "\n")

	for _, h := range hints {
		if h.matches(err) {
			message += "; " + h.say(err)
			break
		}
	}
	return message + systemRemedy(err)
}

// systemRemedy returns a line of advice for an error from the operating system, or nothing.
func systemRemedy(err error) string {
	diskFull := is(syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG)
	badPath := is(syscall.EACCES, syscall.EROFS, syscall.ENOTDIR, syscall.EISDIR)

	switch {
	case diskFull(err):
		return "\nThe disk is full, or a size limit is reached. Free some space and run the command again: the dataset is as it was at its last commit."
	case badPath(err):
		return "\nCheck the path and its permissions."
	default:
		return ""
	}
}
