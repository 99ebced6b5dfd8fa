package files_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/state"
)

// arrivals lists each order of three files with each split over runs. A word is the files of one run.
var arrivals = []string{
	"0 1 2", "2 1 0", "0 2 1", "1 0 2", "1 2 0", "2 0 1", "01 2", "2 01", "02 1", "1 02", "12 0", "0 12",
}

const allAtOnce = "012"

// TestRandomUntidyFiles shows that what files give never depends on when they arrive. Files of one region must also
// give what the plain ones do, unless the plan warns or refuses.
func TestRandomUntidyFiles(t *testing.T) {
	t.Parallel()
	var cases, refused atomic.Int64
	t.Cleanup(func() {
		t.Logf("%d of %d cases were refused", refused.Load(), cases.Load())
		if harness.MustCoverAll() && 2*refused.Load() > cases.Load() {
			t.Error("too few cases show anything")
		}
	})
	for _, seed := range harness.Seeds(harness.DuckDB, 1) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(uint64(seed), 0))
			feed := newUntidyFeed(random)
			defer func() {
				if t.Failed() {
					t.Logf("%s\n%s", feed.block, strings.Join(feed.files, "\n"))
				}
			}()
			want := deliver(t, feed.block, feed.files, allAtOnce)
			cases.Add(1)
			if slices.Equal(want.ending, refusal) {
				refused.Add(1)
			}
			tried := slices.Clone(arrivals)
			random.Shuffle(len(tried), func(i, j int) { tried[i], tried[j] = tried[j], tried[i] })
			if !harness.Soaking() {
				tried = tried[:3]
			}
			for _, runs := range tried {
				got := deliver(t, feed.block, feed.files, runs)
				if diff := cmp.Diff(want.ending, got.ending); diff != "" {
					t.Fatalf("the runs %s (-all at once +in these runs):\n%s\n%s%s",
						runs, diff, want.messages, got.messages)
				}
			}
			if !feed.uniform || want.messages != "" {
				return
			}
			plain := deliver(t, harness.Staging("t", `"id"`, feed.capture), feed.plain, allAtOnce)
			if diff := cmp.Diff(plain.ending, want.ending); diff != "" {
				t.Fatalf("without a warning (-plain +regional):\n%s", diff)
			}
		})
	}
}

// region is a way to write numbers and dates.
type region struct {
	delimiter, separator, thousands, date string
	// settings holds the lines of a format block that leave no value ambiguous.
	settings string
}

var regions = []region{
	{",", ".", "", time.DateOnly, ""},
	{";", ",", ".", "02.01.2006", `decimal_separator = ","`},
	{"\t", ",", ".", "2.1.2006", `decimal_separator = ","`},
	{",", ".", ",", "1/2/2006", `date_format = "MM/DD/YYYY"`},
	{",", ".", ",", "02/01/2006", `date_format = "DD/MM/YYYY"`},
	{";", ",", "", "02-01-2006", "date_format = \"DD-MM-YYYY\"\ndecimal_separator = \",\""},
	{"|", ".", "'", "2-Jan-2006", `decimal_separator = "."`},
}

// untidyValue is a value that each region writes in its own way.
type untidyValue func(region) string

func untidyDate(month time.Month, day int) untidyValue {
	return func(r region) string { return time.Date(2019, month, day, 0, 0, 0, 0, time.UTC).Format(r.date) }
}

// untidyNumber takes a number that is written with a point, and with _ between its thousands.
func untidyNumber(number string) untidyValue {
	return func(r region) string { return strings.NewReplacer("_", r.thousands, ".", r.separator).Replace(number) }
}

func untidyText(text string) untidyValue { return func(region) string { return text } }

var (
	untidyColumns = [][]untidyValue{
		{untidyDate(1, 10), untidyDate(10, 1), untidyDate(3, 3), untidyDate(2, 25)},
		{untidyNumber("1_200"), untidyNumber("12_000"), untidyNumber("950"), untidyNumber("1_250.50")},
		{untidyNumber("1.125"), untidyNumber("7"), untidyNumber("-2.250"), untidyNumber("0.5")},
		{untidyNumber("1"), untidyNumber("2"), untidyNumber("3"), untidyNumber("4")},
	}
	outliers = []untidyValue{untidyText("pending"), untidyText("1.2.3"), untidyText("2019-01-10"), untidyText("1.200")}
)

// untidyFeed is three change files or dumps of a table with three columns.
type untidyFeed struct {
	// block is the table's definition.
	block string
	// capture is the line of that block that asks for snapshots, or empty.
	capture string
	// files holds the content of each file.
	files []string
	// plain holds the same rows as the first region writes them.
	plain []string
	// uniform means that all files are of one region, and have no outlier.
	uniform bool
}

func newUntidyFeed(random *rand.Rand) *untidyFeed {
	f := &untidyFeed{
		uniform: random.IntN(2) == 0,
		capture: harness.Either(random.IntN(2) == 0, harness.BySnapshots, ""),
	}
	home := regions[random.IntN(len(regions))]
	settings := harness.Either(random.IntN(3) == 0, home.settings, "")
	f.block = harness.Staging("t", `"id"`, f.capture, "format {", settings, "}")
	var columns [3][]untidyValue
	for i := range columns {
		columns[i] = untidyColumns[random.IntN(len(untidyColumns))]
		if !f.uniform && random.IntN(3) == 0 {
			columns[i] = append(slices.Clip(columns[i]), outliers[random.IntN(len(outliers))])
		}
	}
	for file := range 3 {
		rows := f.draw(random, file, columns)
		r := harness.Either(f.uniform || random.IntN(2) == 0, home, regions[random.IntN(len(regions))])
		f.files = append(f.files, r.write(rows, harness.Either(random.IntN(2) == 0, "\n", "\r\n")))
		f.plain = append(f.plain, regions[0].write(rows, "\n"))
	}
	return f
}

// draw returns a file's header and rows.
func (f *untidyFeed) draw(random *rand.Rand, file int, columns [3][]untidyValue) [][]untidyValue {
	pick := func(values []untidyValue) untidyValue { return values[random.IntN(len(values))] }
	rows := [][]untidyValue{{untidyText("id"), untidyText("a"), untidyText("b")}}
	for _, key := range random.Perm(len(columns[0]))[:1+random.IntN(3)] {
		rows = append(rows, []untidyValue{columns[0][key], pick(columns[1]), pick(columns[2])})
	}
	if f.capture == harness.BySnapshots {
		return rows
	}
	rows[0] = append(rows[0], untidyText("_op"), untidyText("_time"))
	for i := 1; i < len(rows); i++ {
		op := harness.Either(random.IntN(4) == 0, "D", "U")
		day := harness.Day(1 + file + random.IntN(2)).Format(time.DateOnly)
		rows[i] = append(rows[i], untidyText(op), untidyText(day))
	}
	return rows
}

func (r region) write(rows [][]untidyValue, lineEnd string) (file string) {
	for _, row := range rows {
		var fields []string
		for _, value := range row {
			text := value(r)
			fields = append(fields, harness.Either(strings.Contains(text, r.delimiter), `"`+text+`"`, text))
		}
		file += strings.Join(fields, r.delimiter) + lineEnd
	}
	return file
}

// delivery is how the last of some runs has ended.
type delivery struct {
	// ending is the table's rows and types, or else refusal.
	ending []string
	// messages holds the run's errors and warnings.
	messages string
}

var refusal = []string{"refused"}

// deliver applies files in a new project, split over runs as in arrivals.
func deliver(t *testing.T, block string, files []string, runs string) delivery {
	p := harness.NewProject(t, harness.DuckDB, block)
	var o harness.Outcome
	for run := range strings.FieldsSeq(runs) {
		for _, digit := range run {
			i := int(digit - '0')
			p.Write(fmt.Sprintf("data/t-2024-01-0%d.csv", i+1), files[i])
		}
		o = p.TryApply()
		p.Must(o.Err)
	}
	messages := harness.Messages(o.Diags) + o.Step("source.erp").Error + o.Step("staging.t").Error
	if o.Status != state.Succeeded {
		return delivery{ending: refusal, messages: messages}
	}
	p.ExpectFindings("")
	return delivery{ending: append(p.Rows("FROM staging.t"), p.ColumnTypes()), messages: messages}
}
