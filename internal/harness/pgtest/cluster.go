// Package pgtest runs throwaway PostgreSQL clusters for tests, on loopback ports.
//
// Only tests and the harness may import it. It imports nothing of the project.
package pgtest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

// Password is that of every role.
const Password = "pw-0f-the-test"

// awkwardDefaults give every value a text form that a reader must not depend on.
var awkwardDefaults = []string{
	"TimeZone=Europe/Istanbul",
	"DateStyle=SQL, DMY",
	"IntervalStyle=sql_standard",
	"extra_float_digits=0",
	"bytea_output=escape",
}

// Cluster is a server with its own data directory.
type Cluster struct {
	bin, dir string
	port     int
	settings []string
	// owner is nil unless the tests run as root, which PostgreSQL refuses to run as.
	owner  *syscall.Credential
	server *exec.Cmd
	exited chan struct{}
}

// Start runs a cluster until the test ends. Settings are written name=value.
func Start(t testing.TB, settings ...string) *Cluster {
	t.Helper()
	return start(t, programs(t), settings)
}

// Start18 is Start for a test of what only PostgreSQL 18 has.
func Start18(t testing.TB, settings ...string) *Cluster {
	t.Helper()
	return start(t, programs18(t), settings)
}

func start(t testing.TB, bin string, settings []string) *Cluster {
	t.Helper()
	c := &Cluster{bin: bin, settings: settings}
	t.Cleanup(c.remove)
	if err := c.create(); err != nil {
		t.Fatal(err)
	}
	return c
}

var shared struct {
	once    sync.Once
	cluster Cluster
	err     error
}

// Shared returns the cluster of all tests that need none of their own. harness.Main stops it.
func Shared(t testing.TB) *Cluster {
	t.Helper()
	bin := programs(t)
	shared.once.Do(func() {
		shared.cluster.bin = bin
		shared.err = shared.cluster.create()
	})
	if shared.err != nil {
		t.Fatal(shared.err)
	}
	return &shared.cluster
}

// StopShared removes the shared cluster, if it was started.
func StopShared() { shared.cluster.remove() }

// makeHome gives the cluster a directory and a port.
func (c *Cluster) makeHome() (err error) {
	if c.dir, err = os.MkdirTemp("", "chronoform-postgres-"); err != nil {
		return err
	}
	if os.Geteuid() == 0 {
		account, err := user.Lookup("postgres")
		if err != nil {
			return err
		}
		uid, _ := strconv.Atoi(account.Uid) // Ids are numbers on Unix.
		gid, _ := strconv.Atoi(account.Gid)
		c.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
		if err := os.Chown(c.dir, uid, gid); err != nil {
			return err
		}
	}
	c.port, err = freePort()
	return err
}

func freePort() (int, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	return listener.Addr().(*net.TCPAddr).Port, listener.Close()
}

func (c *Cluster) create() error {
	if err := c.makeHome(); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(c.dir, "password"), []byte(Password), 0o644); err != nil {
		return err
	}
	// With md5, the thousands of logins skip SCRAM's key stretching.
	initdb := c.Command("initdb", "-D", "data", "-U", "postgres", "-A", "md5", "--pwfile", "password", "-E", "UTF8",
		"--no-locale", "--no-sync", "--wal-segsize=1")
	if err := run(initdb); err != nil {
		return err
	}
	return c.launch()
}

func run(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd.Path, err, output)
	}
	return nil
}

// Command prepares one of the server's programs, such as pgbench.
func (c *Cluster) Command(program string, args ...string) *exec.Cmd {
	return c.asOwner(filepath.Join(c.bin, program), args...)
}

func (c *Cluster) asOwner(path string, args ...string) *exec.Cmd {
	cmd := exec.Command(path, args...)
	cmd.Dir = c.dir
	cmd.SysProcAttr = childOf(c.owner)
	return cmd
}

// Address is the server's host and port.
func (c *Cluster) Address() string { return "127.0.0.1:" + strconv.Itoa(c.port) }

func (c *Cluster) url(role, database string) string {
	return fmt.Sprintf("postgres://%s:%s@%s/%s?sslmode=disable", role, Password, c.Address(), database)
}

func (c *Cluster) launch() error {
	args := []string{"-D", "data", "-h", "127.0.0.1", "-p", strconv.Itoa(c.port), "-k", ""}
	basics := []string{
		"wal_level=logical",
		"fsync=off",
		"max_replication_slots=64",
		"max_wal_senders=32",
		"autovacuum=off",
	}
	for _, setting := range slices.Concat(basics, awkwardDefaults, c.settings) {
		args = append(args, "-c", setting)
	}
	return c.serve(c.Command("postgres", args...))
}

// serve starts a server, and returns once that takes connections.
func (c *Cluster) serve(server *exec.Cmd) error {
	log, err := os.Create(filepath.Join(c.dir, "log"))
	if err != nil {
		return err
	}
	exited := make(chan struct{})
	server.Stderr = log
	if err := errors.Join(server.Start(), log.Close()); err != nil {
		return err
	}
	c.server = server
	c.exited = exited
	go func() {
		_ = server.Wait() // Its log tells why it has ended.
		close(exited)
	}()
	for {
		if conn, err := pgx.Connect(context.Background(), c.url("postgres", "postgres")); err == nil {
			return conn.Close(context.Background())
		}
		select {
		case <-exited:
			output, _ := os.ReadFile(log.Name())
			return fmt.Errorf("%s has exited:\n%s", server.Path, output)
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// Stop is a way to end the server.
type Stop syscall.Signal

// Shutdown ends with a checkpoint. After Crash, the server recovers from its WAL.
const (
	Shutdown = Stop(syscall.SIGINT)
	Crash    = Stop(syscall.SIGQUIT)
)

func (c *Cluster) stop(how Stop) {
	if c.server != nil {
		_ = c.server.Process.Signal(syscall.Signal(how)) // It may have ended already.
		<-c.exited
	}
}

// Restart ends the server, and starts it again with these settings added.
func (c *Cluster) Restart(how Stop, settings ...string) error {
	c.stop(how)
	c.settings = append(c.settings, settings...)
	return c.launch()
}

func (c *Cluster) remove() {
	c.stop(Crash)
	_ = os.RemoveAll(c.dir) // It is among the temporary files anyway.
}
