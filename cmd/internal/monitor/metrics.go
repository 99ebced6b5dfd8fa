package monitor

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/state"
)

// totals are the metrics that add up over the rounds.
type totals struct {
	rounds                      *prometheus.HistogramVec
	steps                       *prometheus.SummaryVec
	changes, versions, failures *prometheus.CounterVec
}

func newTotals(registry prometheus.Registerer) totals {
	factory := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	return totals{
		rounds: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "chronoform_round_duration_seconds",
			Help:    "The time of the rounds, by their outcome.",
			Buckets: []float64{0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300, 1800},
		}, []string{"outcome"}),
		steps: factory.NewSummaryVec(prometheus.SummaryOpts{
			Name: "chronoform_step_duration_seconds",
			Help: "The time of the steps of each source and table.",
		}, []string{"address"}),
		changes: counter("chronoform_changes_total", "The changes that were logged from a source.", "source"),
		versions: counter("chronoform_versions_total",
			"The versions that were inserted into a table, or deleted from it.", "table", "operation"),
		failures: counter("chronoform_failures_total",
			"The failures that have begun, of the warehouse, a source or a table.", "address"),
	}
}

func (t totals) add(round executor.Round) {
	t.rounds.WithLabelValues(string(round.Outcome)).Observe(round.Duration.Seconds())
	for _, f := range round.Began {
		t.failures.WithLabelValues(f.Subject()).Inc()
	}
	for _, step := range round.Result.Steps {
		if step.Status != state.Succeeded {
			continue
		}
		address := step.Address.String()
		t.steps.WithLabelValues(address).Observe(step.Duration.Seconds())
		switch step.Address.Layer {
		case hclspec.LayerSource:
			t.changes.WithLabelValues(address).Add(float64(max(step.Inserted, 0))) // It may have dropped repeats.
		case hclspec.LayerStaging, hclspec.LayerServing:
			t.versions.WithLabelValues(address, "insert").Add(float64(step.Inserted))
			t.versions.WithLabelValues(address, "delete").Add(float64(step.Deleted))
		}
	}
}

func gauge(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labels, nil)
}

// The gauges are worked out at each scrape. So a lag grows while a round hangs, and a dropped table leaves no series.
var (
	lag = gauge("chronoform_table_lag_seconds",
		"The time since the table's stored complete_through.", "table")
	staleness = gauge("chronoform_table_staleness_seconds",
		"The time since the table last had all changes of its sources.", "table")
	failing = gauge("chronoform_failing",
		"1 for the warehouse, a source or a table while it fails.", "address")
	failingRows = gauge("chronoform_check_failing_rows",
		"The rows that fail a check: stored ones, or rejected ones.", "table", "check", "severity", "outcome")
	retained = gauge("chronoform_slot_retained_bytes",
		"The WAL that a source's replication slot holds.", "source")
)

// Describe implements prometheus.Collector.
func (*Monitor) Describe(descriptions chan<- *prometheus.Desc) {
	for _, d := range []*prometheus.Desc{lag, staleness, failing, failingRows, retained} {
		descriptions <- d
	}
}

// Collect implements prometheus.Collector.
func (m *Monitor) Collect(metrics chan<- prometheus.Metric) {
	set := func(d *prometheus.Desc, value float64, labels ...string) {
		metrics <- prometheus.MustNewConstMetric(d, prometheus.GaugeValue, value, labels...)
	}
	setAge := func(d *prometheus.Desc, instant time.Time, table hclspec.Address) {
		if !instant.IsZero() { // A Duration cannot hold the time since the first instant.
			set(d, float64(max(time.Now().UnixMilli()-instant.UnixMilli(), 0))/1000, table.String())
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, t := range m.standing.Tables {
		setAge(lag, t.CompleteThrough, t.Address)
		setAge(staleness, m.current[t.Address], t.Address)
	}
	for _, f := range m.failures {
		set(failing, 1, f.Subject())
	}
	for _, c := range m.standing.Checks {
		set(failingRows, float64(c.Rows), c.Table.String(), c.Check, string(c.Severity), string(c.Outcome))
	}
	for source, bytes := range m.standing.RetainedBytes {
		set(retained, float64(bytes), source.String())
	}
}
