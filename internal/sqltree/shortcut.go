package sqltree

// Shortcut is a source in two forms. The long one is always right. The short one is cheaper, and gives the same rows
// if an apply has found that a probe has no row.
type Shortcut struct {
	// Probe has an argument once that is known.
	Probe       *Param
	Short, Long Source
}

func (s Shortcut) source(r *renderer) string {
	if r.arguments.Has(s.Probe) {
		return s.Short.source(r)
	}
	return s.Long.source(r)
}
