package ui

import "github.com/chronoform/chronoform/hclspec"

// Tone is how much attention something needs. Its name is its class in the style sheet.
type Tone int

// The tones, the most urgent first.
const (
	Bad Tone = iota
	Warning
	Quiet
	Good
)

func (t Tone) String() string { return [...]string{"bad", "warning", "quiet", "good"}[t] }

// Badge is a state in a word or two.
type Badge struct {
	Tone  Tone
	Label string
}

// Concern is a reason not to rely on a source or a table.
type Concern struct {
	Badge
	Address hclspec.Address
	// Text holds no value of a row. Message may, and is empty in an export.
	Text, Message string
	// Check names the one that fails, if that is the concern.
	Check string
	// HasPage is false for a mart, and for a table that was never built.
	HasPage bool
}

// The badges of the concerns.
var (
	failed      = Badge{Bad, "Failed"}
	setAside    = Badge{Bad, "Set aside"}
	heldBack    = Badge{Bad, "Held back"}
	damaged     = Badge{Bad, "Damaged"}
	differs     = Badge{Bad, "Differs"}
	checkFails  = Badge{Warning, "Check fails"}
	notCounted  = Badge{Warning, "Not counted yet"}
	interrupted = Badge{Warning, "Interrupted"}
	waiting     = Badge{Warning, "Waiting"}
	behind      = Badge{Warning, "Behind"}
	updating    = Badge{Quiet, "Updating"}
	noData      = Badge{Quiet, "No data yet"}
	retired     = Badge{Quiet, "Retired"}
)
