package temporal

import sql "github.com/chronoform/chronoform/internal/sqltree"

// selection is a stage that only filters and projects. Each row keeps its period.
type selection struct{ grouping }

func newSelection(in input, out output) selection {
	// The output's conditions become the input's, so that they narrow the scope and the trace too.
	out = out.after(in.mapping)
	stored := input{
		scan:    in.scan,
		mapping: mapping{conditions: out.conditions},
		columns: in.scan.Columns,
		key:     in.scan.KeyColumns(),
	}
	return selection{newGrouping(stored, nil, out)}
}

func (s selection) history(p pass) sql.Source { return s.read(p, s.out.list(s.in.stored())) }

func (s selection) canonical() bool { return s.in.showsVersions(s.out.values) }
