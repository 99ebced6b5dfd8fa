package pgtest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

const poolerConfig = `[databases]
* = host=127.0.0.1 port=%d
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = md5
auth_file = users
pool_mode = transaction
`

// Pooled returns the database as it is seen through PgBouncer, which lends a session for one transaction at a time.
func (d *Database) Pooled() *Database {
	d.t.Helper()
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		program, err = exec.LookPath("/usr/sbin/pgbouncer")
	}
	if err != nil {
		lack(d.t, "PgBouncer is not installed: install the pgbouncer package")
	}
	pooler := &Cluster{bin: d.bin}
	d.t.Cleanup(pooler.remove)
	d.must(pooler.makeHome())
	users := fmt.Appendf(nil, "%q %q\n%q %q\n", "postgres", Password, d.Name, Password)
	config := fmt.Appendf(nil, poolerConfig, d.port, pooler.port)
	d.must(os.WriteFile(filepath.Join(pooler.dir, "users"), users, 0o644))
	d.must(os.WriteFile(filepath.Join(pooler.dir, "pgbouncer.ini"), config, 0o644))
	d.must(pooler.serve(pooler.asOwner(program, "pgbouncer.ini")))
	return &Database{Cluster: pooler, Name: d.Name, t: d.t}
}
