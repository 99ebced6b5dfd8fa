package executor_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/state"
)

var writeFormat = flag.Bool("write-format", false, "store a warehouse of the present format in testdata/formats")

func formatProject(t *testing.T) *project {
	p := &project{t: t, dir: t.TempDir()}
	p.must(os.CopyFS(p.dir, os.DirFS("testdata/formats/project")))
	return p
}

func formatFile(version int) string { return fmt.Sprintf("testdata/formats/%d.duckdb.gz", version) }

func TestEveryFormatOpensWhole(t *testing.T) {
	t.Parallel()
	if *writeFormat {
		p := formatProject(t)
		second, aside := filepath.Join(p.dir, "data/orders-2.csv"), filepath.Join(p.dir, "aside")
		p.must(os.Rename(second, aside))
		p.apply()
		p.must(os.Rename(aside, second))
		p.apply("staging.orders")
		p.byHand("UPDATE _chronoform.runs SET actor = 'test'")
		stored, err := os.ReadFile(filepath.Join(p.dir, "warehouse.duckdb"))
		p.must(errors.Join(err, os.WriteFile(formatFile(state.FormatVersion), []byte(zipped(string(stored))), 0o600)))
	}
	for version := 1; version <= state.FormatVersion; version++ {
		p := formatProject(t)
		packed, err := os.ReadFile(formatFile(version))
		p.must(err)
		unzipped, err := gzip.NewReader(bytes.NewReader(packed))
		p.must(err)
		stored, err := io.ReadAll(unzipped)
		p.must(err)
		p.write("warehouse.duckdb", string(stored))

		p.expectFindings("")
		expectActions(t, p.applyWith(dataOnly).plan, "refresh spent, refresh report")
		p.must(os.CopyFS(filepath.Join(p.dir, "data"), os.DirFS(filepath.Join(p.dir, "next"))))
		expectActions(t, p.apply().plan, "refresh orders, refresh spent, refresh report")
		p.expectTimeline("serving.report", "1,Ada,,0001-01-01,01-01", "1,Ada,10.00,01-01,01-02", "1,Ada,15.50,01-02,01-03", "1,Ada,10.00,01-03,01-04", "1,Ada,,01-04,open",
			"2,Bo,,0001-01-01,01-03", "2,Bo,5.50,01-03,open")
		p.expect("SELECT count(*) FROM changes.orders", "4")
	}
}

func TestNewerFormatIsRefused(t *testing.T) {
	t.Parallel()
	p := newCounter(t)
	p.byHand("UPDATE _chronoform." + p.cased(`"format"`) + " SET version = version + 1")
	for _, access := range []warehouse.Access{warehouse.Read, warehouse.Write} {
		_, err := p.tryOpen(access)
		contains(t, fmt.Sprint(err), fmt.Sprintf("state format %d", state.FormatVersion+1), "upgrade Chronoform")
	}
}
