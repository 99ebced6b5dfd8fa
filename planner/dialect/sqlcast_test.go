package dialect

import (
	"database/sql"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/chronoform/chronoform/hclspec/datatype"
)

// On a server TRY_CAST is NULL for a text that is not possible or is an excess, so DuckDB must read none of those.
func TestReadingsAgreeWithDuckDB(t *testing.T) {
	t.Parallel()
	db, err := sql.Open("duckdb", "?threads=1")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = db.Close() }()
	texts := list(mutatedTexts())
	for _, name := range strings.Fields("bigint decimal(4,2) double boolean date time timestamp timestamptz uuid") {
		to, _ := datatype.Parse(name)
		r := readingOf(to)
		whole := func(pattern string) *regexp.Regexp { return regexp.MustCompile("^(" + pattern + ")$") }
		possible, excess := whole(r.possible), whole(r.excess)
		var readable string
		query := "SELECT string_agg(s, '|') FROM unnest([" + texts + "]) t (s) WHERE " +
			tryCast("s", name) + " IS NOT NULL"
		if err := db.QueryRowContext(t.Context(), query).Scan(&readable); err != nil {
			t.Fatal(err)
		}
		for text := range strings.SplitSeq(readable, "|") {
			if !possible.MatchString(text) || excess.MatchString(text) {
				t.Errorf("DuckDB reads %q as a %s", text, name)
			}
		}
	}
}

// mutatedTexts returns literals that are a few edits away from values of each type.
func mutatedTexts() (literals []string) {
	random := rand.New(rand.NewPCG(1, 2))
	seeds := strings.Split("1,-12.5,1e2,0x1f,0b1,1_0,inf,nan,true,no,epoch,infinity,2024-01-05,10:30:00,"+
		"2024-01-05 10:30:00.5+01,9223372036854775807,6f9619ff-8b86-d011-b42d-00c04fc964ff", ",")
	const characters = "0019  \t\n+-._:/\\eExTZ{}()a"
	for range 10_000 {
		text := seeds[random.IntN(len(seeds))]
		for range random.IntN(4) {
			at := random.IntN(len(text) + 1)
			added := string(characters[random.IntN(len(characters))])[:random.IntN(2)]
			text = text[:at] + added + text[min(at+random.IntN(2), len(text)):]
		}
		literals = append(literals, quoteText(text))
	}
	return literals
}
