package state

// Clustering tells when a table's closed rows must next be stored apart from its open ones. The zero value, which a
// table of release 0.1.0 has, means that nothing is known of their order.
type Clustering struct {
	// Written counts the rows that refreshes have written since the two were last apart.
	Written int64 `json:"written,omitempty"`
	// Due is the count at which to look at the table again.
	Due int64 `json:"due,omitempty"`
}

// IsKnown reports whether the table has ever been clustered.
func (c Clustering) IsKnown() bool { return c.Due > 0 }
