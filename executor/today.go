package executor

import (
	"os"
	"time"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/diag"
)

// todayVariable stands in for the clock.
const todayVariable = "CHRONOFORM_TODAY"

// today returns the date on which a plan is made, as its midnight in UTC. This is the only place that asks a clock for
// the sake of today().
func (p *Project) today(settings hclspec.Settings) (time.Time, *hcl.Diagnostic) {
	zone, _ := datatype.ParseZone(settings.Calendar()) // It was checked with the settings.
	written := time.Now().In(zone).Format(time.DateOnly)
	if !p.options.Today.IsZero() {
		written = p.options.Today.Format(time.DateOnly)
	} else if value := os.Getenv(todayVariable); value != "" {
		written = value
	}
	date, err := time.Parse(time.DateOnly, written)
	if err != nil || date.Year() < hclspec.FirstYear || date.Year() > hclspec.LastYear {
		return date, diag.Errorf(hcl.Range{}, "Invalid date", "Today cannot be %q. Set %s to a date from %d to %d, "+
			"as in 2024-01-31; or leave it unset, and check the clock.",
			written, todayVariable, hclspec.FirstYear, hclspec.LastYear)
	}
	return date, nil
}
