package ui_test

import (
	"html"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/chronoform/chronoform/internal/harness"
)

var tag = regexp.MustCompile(`<[^>]*>`)

// read returns the text of a page that must open, with single spaces and with | after each cell.
func (s site) read(t testing.TB, path string) string {
	t.Helper()
	page := s.get(t, path)
	page.expect(t, http.StatusOK)
	text := strings.NewReplacer("</td>", " | ", "</th>", " | ").Replace(page.body)
	return strings.Join(strings.Fields(html.UnescapeString(tag.ReplaceAllString(text, ""))), " ")
}

func expectNone(t testing.TB, text string, unwanted ...string) {
	t.Helper()
	for _, part := range unwanted {
		if strings.Contains(text, part) {
			t.Errorf("%q is in:\n%s", part, text)
		}
	}
}

func TestAFailureOutlastsOtherRunsAndReachesItsReaders(t *testing.T) {
	harness.OnEachWarehouseInSoak(t, func(t *testing.T, w harness.Warehouse) {
		p := harness.NewProject(t, w, harness.Staging("t", `"id"`),
			harness.Serving("select", "a", "from = staging.t", `columns = { n = cast(v, "bigint") }`),
			harness.Serving("select", "b", "from = serving.a", "columns = [n]"))
		p.File("t-1.csv", "_op,_time,id,v", "I,2024-01-01,1,01")
		p.Apply()
		s := serve(p)

		p.File("t-2.csv", "_op,_time,id,v", "I,2024-01-02,2,2")
		p.Apply("staging.t")
		harness.Contains(t, s.read(t, ""), "staging.t | OK", "serving.a | Behind", "serving.b | Behind")

		p.File("t-3.csv", "_op,_time,id,v", "I,2024-01-03,3,x")
		p.Fails("serving.a")
		p.File("t-4.csv", "_op,_time,id,v", "I,2024-01-04,4,4")
		p.Apply("staging.t")
		harness.Contains(t, s.read(t, ""), "serving.a | Failed", "serving.b | Waiting")
		for _, path := range []string{"rows?", "compare?", "quality?", "about?", "row?key=1&"} {
			harness.Contains(t, s.read(t, path+"table=b"), "It is not updated while an input fails.")
		}
	})
}

func TestATableThatWasNeverBuiltNeedsAttentionAndHasNoLink(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, harness.DuckDB, harness.Staging("t", `"id"`), harness.Staging("u", `"id"`),
		harness.Serving("select", "a", "from = staging.t", `columns = { n = cast(v, "bigint") }`))
	p.File("t-1.csv", "_op,_time,id,v", "I,2024-01-01,1,x")
	p.File("u-1.csv", "_op,_time,id", "X,2024-01-01,1")
	p.Fails("staging.u")
	s := serve(p)
	harness.Contains(t, s.read(t, ""), "Failed | serving.a", "Set aside | staging.u")
	expectNone(t, s.get(t, "").body, "table=serving.a", "table=staging.u")
}

func TestAKilledRunAndADamagedTableAreNotOK(t *testing.T) {
	t.Parallel()
	p := harness.NewCounter(t, harness.DuckDB)
	p.Apply("staging.t")
	s := serve(p)
	p.ByHand("UPDATE _chronoform.runs SET status = 'running', finished_at = NULL WHERE run = 2")
	harness.Contains(t, s.read(t, ""), "serving.s | Behind", "2 | Interrupted")

	p.Apply()
	p.ByHand("UPDATE _chronoform.runs SET status = 'running', finished_at = NULL WHERE run = 3")
	harness.Contains(t, s.read(t, ""), "Run 3, the last, has not succeeded.")

	p.ByHand("DROP TABLE serving.s")
	harness.Contains(t, s.read(t, ""), "serving.s | Damaged")
	s.get(t, "rows?table=s").expect(t, http.StatusInternalServerError, "serving.s was changed by hand")
}

func TestADifferenceFromTheSourceNeedsAttentionUntilTheNextComparison(t *testing.T) {
	t.Parallel()
	p := harness.NewPostgresSource(t, harness.DuckDB,
		"CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)", harness.Staged("t"))
	p.Apply()
	s := serve(p.Project)
	p.ByHand("UPDATE changes.t SET id = 2")
	if chronoform(p.Project, "verify", "-source").Run() == nil {
		t.Fatal("verify has found no difference")
	}
	expectNone(t, s.read(t, ""), "Failed | staging.t")
	p.Apply()
	harness.Contains(t, s.read(t, ""), "staging.t | Differs")

	p.ByHand("UPDATE changes.t SET id = 1")
	p.Must(chronoform(p.Project, "verify", "-source").Run())
	harness.Contains(t, s.read(t, ""), "staging.t | OK")
	expectNone(t, s.read(t, "quality"), "Differs")
	harness.Contains(t, s.read(t, "quality?table=t"), "Agrees", "Differs")
}

func TestAReleasedWarehouseDoesNotClaimThatItsChecksPass(t *testing.T) {
	t.Parallel()
	const release = "../../../state/testdata/formats/release/"
	p := harness.NewEmptyProject(t, harness.DuckDB)
	p.Must(os.CopyFS(p.Dir, os.DirFS(release+"project")))
	p.Write("warehouse.duckdb", string(p.ReadFile(release+"recorded/duckdb.gz")))
	s := serve(p)
	harness.Contains(t, s.read(t, ""), "staging.orders | Not counted yet", "staging.scrap | Retired")
	harness.Contains(t, s.read(t, "check?name=names"), "No stored row fails this check.")
}
