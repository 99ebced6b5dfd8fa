package state_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chronoform/chronoform/internal/harness"
)

// normalizedDir has a warehouse in whose logs release 0.1.0 has normalized regional numbers and dates.
const normalizedDir = "testdata/formats/normalized"

func TestReleasedEntriesEqualTheSameTextReadAnew(t *testing.T) {
	t.Parallel()
	p := restoredProject(t, harness.DuckDB, normalizedDir)
	p.Must(os.CopyFS(filepath.Join(p.Dir, "data"), os.DirFS(filepath.Join(normalizedDir, "next"))))
	harness.ExpectActions(t, p.Apply().Plan,
		"refresh dumped, refresh feed, refresh mixed, rebuild noted, refresh texts")

	p.Expect("SELECT _op, day FROM changes.dumped WHERE _run = 3", "D,2019-01-11")
	p.ExpectTimeline("staging.dumped", "2019-01-10,1200.50,01-01,open", "2019-01-11,7.00,01-01,01-02")
	p.Expect("SELECT _op, day FROM changes.feed WHERE _run = 3", "D,10.1.2019")
	p.ExpectTimeline("staging.feed", "2019-01-10,1200.50,01-01,01-02")
	// The release has read one key as a date, and a later one as text.
	p.ExpectTimeline("staging.mixed",
		"2019-01-10,01-01,01-03",
		"beta,01-02,open",
		"11.1.2019,01-02,01-03",
		"12.1.2019,01-03,open")
	// What it has never normalized stays apart, and a column that becomes text has its new values as they are written.
	p.Expect("FROM texts", "1.5", "1,5", "XL", "1.234")
	p.ExpectTimeline("staging.noted", "1,2024-01-31,01-01,open", "2,31.01.2024,01-02,open", "3,soon,01-02,open")
	p.ExpectFindings("")
}

func TestEditThatWouldReadAReleasedKeyAnewIsRefused(t *testing.T) {
	t.Parallel()
	p := restoredProject(t, harness.DuckDB, normalizedDir)
	project := string(p.ReadFile(p.Dir, "main.hcl"))
	p.Write("main.hcl", strings.Replace(project, `["size"]`, `["size"]`+"\nformat { decimal_separator = \",\" }", 1))
	p.Refused("Key would be read anew", "staging.sized")

	p.Write("main.hcl", strings.Replace(project, `"feed-*"`, `"feed-*"`+"\ntypes = { day = \"text\" }", 1))
	p.File("feed-2.csv", "_op;_time;day;net", "D;2024-01-02;10.1.2019;")
	p.Apply()
	p.ExpectTimeline("staging.feed", "2019-01-10,1200.50,01-01,01-02")
}

// correctedDir has a warehouse in which release 0.1.0 left wrong rows.
const correctedDir = "testdata/formats/corrected"

func TestUpgradeRebuildsOnlyTheTablesThatWereWrong(t *testing.T) {
	t.Parallel()
	p := restoredProject(t, harness.DuckDB, correctedDir)
	const rows = `SELECT 'next', v FROM next UNION ALL SELECT 'accented', id FROM accented
UNION ALL SELECT 'sound', v FROM sound`
	p.Expect(rows, "next,4", "next,6", "accented,2", "sound,2", "sound,4")

	plan := p.Apply().Plan
	harness.ExpectActions(t, plan, "rebuild accented, rebuild doubled, rebuild next")
	harness.Contains(t, harness.Change(plan, "serving.doubled").Reason, "names net without ${}", "serving.base")
	notes := harness.Change(plan, "serving.accented").Notes
	harness.Contains(t, strings.Join(notes, ""), "where differs only in how its letters are encoded")
	p.Expect(rows, "next,22", "next,24", "accented,1", "sound,2", "sound,4")
	harness.ExpectActions(t, p.Apply().Plan, "")

	// The table that was spared follows its bare name from now on.
	p.Write("main.hcl", strings.Replace(string(p.ReadFile(p.Dir, "main.hcl")),
		`key    = ["id"]`, `key    = ["id"]`+"\nrename = { n = \"m\", m = \"n\" }", 1))
	p.Apply()
	p.Expect("SELECT v FROM sound", "14", "16")
}
