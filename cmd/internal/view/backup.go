package view

import (
	"fmt"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/diag"
)

func contents(s executor.BackupSummary) string {
	return fmt.Sprintf("%s with %s, as of run %d",
		diag.Count(s.Logs, "log"), diag.Count(s.Entries, "change"), s.LastRun)
}

// BackedUp tells what a backup holds.
func (v *View) BackedUp(s executor.BackupSummary, dir string) error {
	return v.write(fmt.Sprintf("Backed up %s, to %s.\n", contents(s), escape(dir)))
}

// Restored tells what a warehouse has got, and what is left to do.
func (v *View) Restored(s executor.BackupSummary, warehouse string) error {
	return v.write(fmt.Sprintf("Restored %s, to %s.\n"+
		"Run \"chronoform apply -refresh=false\" with the same -warehouse and variables to build the tables.\n"+
		"If history was erased after %s, it is back, and must be erased again.\n",
		contents(s), escape(warehouse), datatype.FormatTime(s.Made)))
}
