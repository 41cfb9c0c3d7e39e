package testkit

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
)

// PostgresPassword is the password in the URL of a server that StartPostgres runs.
const PostgresPassword = "SECRETofTheDatabase"

// Postgres is a PostgreSQL server on loopback that lasts as long as a test.
type Postgres struct {
	// URL reaches the empty database "postgres" as its superuser.
	URL string

	t   testing.TB
	bin string
	dir string
	// owner is whom the server runs as. It is nil unless the test runs as root, which PostgreSQL refuses.
	owner *syscall.Credential
	port  string

	server *exec.Cmd
}

// StartPostgres creates a database cluster and serves it. It skips the test if
// PostgreSQL's programs are not on the PATH, as Program does.
func StartPostgres(t testing.TB) *Postgres {
	t.Helper()
	initdb := Must(filepath.EvalSymlinks(Program(t, "initdb")))(t)

	// The folder of t.TempDir is closed to other users.
	dir := Must(os.MkdirTemp("", "mynah-postgres-"))(t)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })

	p := &Postgres{t: t, bin: filepath.Dir(initdb), dir: dir, port: fmt.Sprint(freePorts(t, 1)[0])}
	p.URL = fmt.Sprintf("postgres://postgres:%s@127.0.0.1:%s/postgres?sslmode=disable", PostgresPassword, p.port)
	if os.Geteuid() == 0 {
		p.owner = nobody(t)
		Check(t, os.Chown(dir, int(p.owner.Uid), int(p.owner.Gid)))
	}

	Check(t, os.WriteFile(filepath.Join(dir, "password"), []byte(PostgresPassword), 0o644))
	create := p.command("initdb", "--pgdata=data", "--username=postgres", "--pwfile=password",
		"--auth=scram-sha-256", "--encoding=UTF8", "--no-locale", "--no-sync")
	if output, err := create.CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v: %s", err, output)
	}

	t.Cleanup(p.Stop)
	p.Start()
	return p
}

func nobody(t testing.TB) *syscall.Credential {
	account := Must(user.Lookup("nobody"))(t)
	uid := Must(strconv.ParseUint(account.Uid, 10, 32))(t)
	gid := Must(strconv.ParseUint(account.Gid, 10, 32))(t)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
}

// command prepares one of PostgreSQL's programs. Stop ends the server, so no context does.
func (p *Postgres) command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(context.Background(), filepath.Join(p.bin, program), args...)
	cmd.Dir = p.dir
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: p.owner}
	return cmd
}

// Start serves the cluster again after Stop, on the same port.
func (p *Postgres) Start() {
	p.t.Helper()
	logPath := filepath.Join(p.dir, "log")
	log := Must(os.Create(logPath))(p.t)
	defer log.Close()

	// No test cuts the machine's power, so nothing needs to reach the disk.
	p.server = p.command("postgres", "-D", "data", "-h", "127.0.0.1", "-p", p.port, "-k", "", "-c", "fsync=off")
	p.server.Stderr = log
	Check(p.t, p.server.Start())

	Eventually(p.t, "PostgreSQL", func() bool {
		said := ReadFile(p.t, logPath)
		if bytes.Contains(said, []byte("database system is shut down")) {
			p.t.Fatalf("PostgreSQL did not start: %s", said)
		}
		return bytes.Contains(said, []byte("ready to accept connections"))
	})
}

// Stop ends the server as a crash would: connections break, and Start has to recover from the log.
func (p *Postgres) Stop() {
	if p.server == nil || p.server.Process == nil {
		return
	}
	_ = p.server.Process.Signal(syscall.SIGQUIT)
	_ = p.server.Wait()
	p.server = nil
}
