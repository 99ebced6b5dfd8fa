package executor

import (
	"context"
	"time"

	"github.com/chronoform/chronoform/executor/internal/backup"
	"github.com/chronoform/chronoform/state"
)

// BackupSummary tells what a backup holds.
type BackupSummary struct {
	Made    time.Time
	LastRun state.RunID
	Logs    int
	// Entries counts those of all logs.
	Entries int64
}

// RestoreOptions tell how to restore a backup.
type RestoreOptions struct {
	// Adopt lets the next apply take over what the sources keep for the original, such as a replication slot.
	Adopt bool
	// Version is that of the program, for the record of the run.
	Version string
}

// Backup writes the logs and the state into a directory, in the place of an earlier backup. The project must be open
// for writing, since its lock keeps an apply from coming between two tables.
func (p *Project) Backup(ctx context.Context, dir string) (BackupSummary, error) {
	manifest, err := backup.Write(ctx, p.conn, dir)
	return p.summary(manifest), err
}

// Restore fills an empty warehouse from a backup. The tables are built by the next apply.
func (p *Project) Restore(ctx context.Context, dir string, options RestoreOptions) (BackupSummary, error) {
	manifest, err := backup.Restore(ctx, p.conn, dir, backup.Options(options))
	return p.summary(manifest), err
}

func (p *Project) summary(manifest backup.Manifest) BackupSummary {
	logs := p.conn.State().Logs
	summary := BackupSummary{Made: manifest.Made, LastRun: manifest.LastRun, Logs: len(logs)}
	for _, log := range logs {
		summary.Entries += log.Entries
	}
	return summary
}
