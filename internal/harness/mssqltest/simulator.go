package mssqltest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"maps"
	"math/big"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"
)

const (
	admin        = "sa"
	databaseName = "shop"
)

// Settings are what a test can choose of a simulator. A client is here any but the sysadmin.
type Settings struct {
	// Version is the server's ProductMajorVersion.
	Version int
	// Edition is its EngineEdition.
	Edition int
	// Zone is its time zone.
	Zone *time.Location
	// ZoneName is what it calls that zone.
	ZoneName string
	// Stopped halts the capture job.
	Stopped bool
	// HeldBack lets the job scan in vain, as a lagging secondary replica does.
	HeldBack bool
	// Retention is how long the cleanup job keeps changes.
	Retention time.Duration
	// Pace is the time that passes whenever a client reads the commit times.
	Pace time.Duration
	// Plaintext makes it a server without a certificate.
	Plaintext bool
	// Token is the Entra access token of the database's own user.
	Token string
	// Policed names a table whose security policy hides its first row from clients.
	Policed string
	// InMemory names a table that is memory-optimized.
	InMemory string
	// Cloud is the procedure in msdb that alone may enable CDC on a managed server, if any.
	Cloud string
	// Waking is the number of logins that a serverless database refuses before it is up.
	Waking int
	// Scanning is the number of looks that find a stopped job amid one long scan. The job then runs on.
	Scanning int
	// Refuse returns the number of the error that a client's batch gets, or 0.
	Refuse func(batch string) int
	// Before sees each batch of a client. It may call Exec.
	Before func(batch string)
	// DuringScan runs once, halfway through a client's next read of a table. It may call Exec.
	DuringScan func()
	// HangUpAfter, if positive, is the number of packets after which the next long reply ends in an orderly close.
	HangUpAfter int
}

// Simulator is a server with one database, and a clock that stands still unless it is moved.
type Simulator struct {
	mu       sync.Mutex
	settings Settings
	now      time.Time
	content
	// fork is the GUID of the recovery fork.
	fork      []byte
	passwords map[string]string
	// grants holds each user's permissions, as "user permission securable" in lower case.
	grants map[string]bool
	// isolates is the database's ALLOW_SNAPSHOT_ISOLATION.
	isolates bool
	job

	t           testing.TB
	listener    net.Listener
	tls         *tls.Config
	certificate string
}

// content is what a backup has. Tables, rows and instances are replaced, never changed, so a shallow copy stays as it
// is.
type content struct {
	// tables goes by schema.name in lower case.
	tables    map[string]table
	hasCDC    bool
	instances []instance
	lastID    int64
	lastLSN   uint64
	// unread holds the commits that the capture job has yet to read.
	unread []commit
}

func newSimulator(t testing.TB) *Simulator {
	zone, err := time.LoadLocation("Europe/Istanbul")
	if err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	s := &Simulator{
		settings: Settings{
			Version:   16,
			Edition:   3,
			Zone:      zone,
			ZoneName:  "Turkey Standard Time",
			Retention: 72 * time.Hour,
			Pace:      2 * time.Second,
		},
		now:       time.Date(2023, 12, 18, 8, 0, 0, 0, time.UTC),
		content:   content{tables: map[string]table{}, lastID: 1000, lastLSN: 0xB756003D1CF0},
		fork:      newGUID(),
		passwords: map[string]string{admin: Password},
		grants:    map[string]bool{},
		t:         t,
		listener:  listener,
	}
	if err := s.certify(); err != nil {
		t.Fatal(err)
	}
	go s.acceptAll()
	return s
}

func (s *Simulator) acceptAll() {
	for {
		conn, err := s.listener.Accept()
		if err != nil {
			return // The test has ended.
		}
		client := &session{Simulator: s, conn: conn}
		go client.serve()
	}
}

func (s *Simulator) certify() error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1),
		NotAfter:     time.Now().Add(24 * time.Hour),
		IPAddresses:  []net.IP{net.IPv4(127, 0, 0, 1)},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	if err != nil {
		return err
	}
	s.tls = &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}},
		MaxVersion:   tls.VersionTLS12,
	}
	s.certificate = filepath.Join(s.t.TempDir(), "server.pem")
	return os.WriteFile(s.certificate, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), 0o600)
}

func newGUID() []byte { return []byte(rand.Text()[:16]) }

// Address is the server's host and port.
func (s *Simulator) Address() string { return s.listener.Addr().String() }

// Set changes the settings.
func (s *Simulator) Set(change func(*Settings)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.settings)
}

// Now reads the clock.
func (s *Simulator) Now() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.now
}

// Advance lets time pass, with the capture job at work. A negative time puts the clock back.
func (s *Simulator) Advance(d time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.advance(d)
}

// SetClock advances to an instant.
func (s *Simulator) SetClock(instant time.Time) { s.Advance(instant.Sub(s.Now())) }

// Fill gives a table rows with a run of ids and no other value, unseen by CDC, and faster than inserts would.
func (s *Simulator) Fill(name string, first, last int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.table(name)
	t.rows = slices.Clip(t.rows)
	for id := first; id <= last; id++ {
		t.rows = append(t.rows, row{"id": id})
	}
	s.store(t)
}

// JumpClock sets the server's clock, while no time passes.
func (s *Simulator) JumpClock(instant time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.now = instant
}

// Backup returns what restores the database to its present state, after which LSNs are used again.
// Without a new recovery fork, that is a server's disk put back.
func (s *Simulator) Backup() (restore func(newFork bool)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	saved := s.content
	saved.tables = maps.Clone(s.tables)
	saved.instances = slices.Clone(s.instances)
	saved.unread = slices.Clone(s.unread)
	return func(newFork bool) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.content = saved
		s.job = job{}
		if newFork {
			s.fork = newGUID()
		}
	}
}

// local is the server's wall clock as a datetime.
func (s *Simulator) local() time.Time {
	return convert(s.now.In(s.settings.Zone), named("datetime")).(time.Time)
}
