package spool

import (
	"testing"

	"github.com/chronoform/chronoform/hclspec/datatype"
)

func TestOnlyUsualFormsAreVetted(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		of            datatype.Type
		usual, others []string
	}{
		{datatype.Of(datatype.Bigint), []string{"0", "-999999999999999999", `\N`},
			[]string{"", "-", "1.0", "1e3", "9223372036854775808", `1\t2`}},
		{datatype.DecimalOf(3, 2), []string{"-999.99", "1", "0.5"}, []string{"NaN", "1000", "1.234", "1.", "1.2.3"}},
		{datatype.Of(datatype.Boolean), []string{"t", "f"}, []string{"", "maybe"}},
		{datatype.Of(datatype.Date), []string{"2024-02-29", "9999-12-31"},
			[]string{"2023-02-29", "2024-13-01", "2024-00-10", "0000-01-01", "2024-01-01 BC", "infinity"}},
		{datatype.Of(datatype.Time), []string{"23:59:59.999999"},
			[]string{"24:00:00", "10:60:00", "10:00:60", "10:00:00.1234567"}},
		{datatype.Of(datatype.Timestamp), []string{"2024-01-31 10:00:00"},
			[]string{"2024-01-31", "2024-01-31 10:00:00+00", "294276-01-01 00:00:00"}},
		{datatype.Of(datatype.TimestampTZ), []string{"2024-01-31 10:00:00.5+00"},
			[]string{"2024-01-31 10:00:00", "2024-01-31 10:00:00+00 BC"}},
		{datatype.Of(datatype.UUID), []string{"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"},
			[]string{"x0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"}},
		{datatype.Of(datatype.Double), nil, []string{"1e400"}},
	} {
		isVetted := func(values ...string) bool {
			v := vetter{datatype.Of(datatype.Text), c.of}
			for _, value := range values {
				v.see([]byte("\tsome text\t" + value + "\n"))
			}
			return v[1] == c.of
		}
		if !isVetted(c.usual...) {
			t.Errorf("%s: %q are not vetted", c.of, c.usual)
		}
		for _, other := range c.others {
			if isVetted(append([]string{other}, c.usual...)...) {
				t.Errorf("%s: %q is vetted", c.of, other)
			}
		}
	}
}
