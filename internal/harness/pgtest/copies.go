package pgtest

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// Backup copies the server's files, slots included, as a snapshot of its disk would. Restore puts them back. With
// promote, the copy starts as a standby and takes over on a new timeline; else it writes on over the old one.
func (d *Database) Backup() (restore func(promote bool)) {
	d.t.Helper()
	d.stop(Shutdown)
	d.must(run(d.asOwner("cp", "-a", "data", "backup")))
	d.must(d.launch())
	return func(promote bool) {
		d.t.Helper()
		d.stop(Crash)
		data := filepath.Join(d.dir, "data")
		d.must(os.RemoveAll(data))
		d.must(os.Rename(filepath.Join(d.dir, "backup"), data))
		if !promote {
			d.must(d.launch())
			return
		}
		d.must(run(d.asOwner("touch", "data/standby.signal")))
		d.must(d.launch())
		d.AsSuperuser("SELECT pg_promote()")
	}
}

// Standby returns the database on a new server that follows this one, and is able to keep copies of its slots.
func (d *Database) Standby() *Database {
	d.t.Helper()
	standby := &Cluster{bin: d.bin, settings: slices.Clone(d.settings)}
	standby.settings = append(standby.settings, "hot_standby_feedback=on", "sync_replication_slots=on")
	d.t.Cleanup(standby.remove)
	d.must(standby.makeHome())
	d.must(run(standby.Command("pg_basebackup",
		"--dbname",
		d.url("postgres", "postgres"),
		"--pgdata",
		"data",
		"--no-sync",
		"--checkpoint=fast",
		"--write-recovery-conf",
		"--create-slot",
		"--slot",
		fmt.Sprint("standby_", standby.port))))
	d.must(standby.launch())
	return &Database{Cluster: standby, Name: d.Name, t: d.t}
}

func (d *Database) must(err error) {
	d.t.Helper()
	if err != nil {
		d.t.Fatal(err)
	}
}
