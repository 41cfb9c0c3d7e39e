package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

const (
	connectTimeout = 15 * time.Second
	// keepAlive finds a server that has vanished within a few minutes.
	keepAlive = 15 * time.Second
)

// parseURL reads a database's URL. PostgreSQL's usual variables and password file fill in what it leaves out.
func parseURL(text string) (*pgx.ConnConfig, error) {
	text = strings.TrimSpace(text)
	if err := checkURL(text); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrConfig, err)
	}

	config, err := pgx.ParseConfig(text)
	if failure, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
		// The library's message repeats the URL, and hides the password only if it can find it.
		failure.ConnString = "the URL"
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrConfig, err)
	}

	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, connectTimeout)
	config.DialFunc = (&net.Dialer{KeepAlive: keepAlive}).DialContext
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "mynah mirror")
	config.RuntimeParams["client_encoding"] = "UTF8"

	// With no prepared statements, the mirror also works through a pooler.
	config.DefaultQueryExecMode = pgx.QueryExecModeExec
	return config, nil
}

// checkURL refuses a URL in which part of a password could be taken for a host
// or a database, and so be sent elsewhere or shown. Its errors quote nothing.
func checkURL(text string) error {
	scheme, rest, _ := strings.Cut(text, "://")
	if scheme != "postgres" && scheme != "postgresql" {
		return errors.New("its URL must start with postgres://")
	}

	_, badEscape := url.PathUnescape(rest)
	login, afterLogin, hasLogin := strings.Cut(rest, "@")
	if badEscape != nil || hasLogin && (strings.ContainsAny(login, "/?# ") || strings.Contains(afterLogin, "@")) {
		return errors.New("its URL is ambiguous: in a user or a password, write @ as %40, / as %2F, ? as %3F, # as %23, % as %25 and a space as %20")
	}

	_, parameters, _ := strings.Cut(rest, "?")
	for parameter := range strings.SplitSeq(parameters, "&") {
		if parameter != "" && strings.Count(parameter, "=") != 1 {
			return errors.New("its URL has a parameter that is not NAME=VALUE; in a value, write & as %26 and = as %3D")
		}
	}

	// Without an @, whatever follows a colon is a port. It may be a password whose host was left out.
	if !hasLogin {
		afterLogin = rest
	}
	hosts, _, _ := strings.Cut(strings.ReplaceAll(afterLogin, "?", "/"), "/")
	for host := range strings.SplitSeq(hosts, ",") {
		if _, err := url.Parse("//" + host); err != nil && !strings.HasPrefix(host, "%2") {
			return errors.New("its URL has no valid host and port; it is postgres://USER:PASSWORD@HOST:PORT/DATABASE")
		}
	}
	return nil
}

// disconnect ends a connection, which also rolls back any open transaction.
func disconnect(conn *pgx.Conn) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()

	_ = conn.Close(ctx) // The socket is closed even if the goodbye fails.
}

// errCursorMoved means that another mirror has committed to the schema.
var errCursorMoved = errors.New("another mirror is writing to the same schema")

// databaseError is a failure of the database, or of the connection to it.
type databaseError struct {
	// code is PostgreSQL's SQLSTATE. It is empty if the server said nothing.
	code string
	err  error
}

// fromDatabase classifies an error of a session. The mirror's own refusals pass unchanged.
func fromDatabase(err error) error {
	if errors.Is(err, ErrConfig) || errors.Is(err, ErrForeignSchema) || errors.Is(err, ErrOtherData) {
		return err
	}

	failure := &databaseError{err: err}
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		failure.code = refusal.Code
	}
	if failure.hasCode(misconfigured) {
		return fmt.Errorf("%w: %w", ErrConfig, err)
	}
	return failure
}

// These list SQLSTATE codes, or the classes that codes start with.
var (
	misconfigured = []string{
		"28",    // The login was refused.
		"3D",    // There is no such database.
		"42501", // A privilege is missing.
		"42P07", // Somebody else's table has the name of one of ours.
		"2BP01", // Somebody else's view depends on a table that has to be dropped.
	}
	passing = []string{
		"08",    // The connection failed.
		"25006", // The server is read-only, as it is after a failover.
		"25P03", // A transaction was idle for too long.
		"40",    // A transaction was rolled back, as in a deadlock.
		"53",    // The server is short of connections, memory or disk.
		"55P03", // A lock was not granted in time.
		"57",    // The server is starting or stopping, or an operator has stepped in.
	}
)

func (e *databaseError) Error() string { return "PostgreSQL: " + e.err.Error() }

func (e *databaseError) Unwrap() error { return e.err }

func (e *databaseError) mayPass() bool { return e.code == "" || e.hasCode(passing) }

func (e *databaseError) hasCode(prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(e.code, prefix) })
}
