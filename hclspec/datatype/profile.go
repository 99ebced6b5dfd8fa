package datatype

import "slices"

const (
	// roomyPrecision is what a decimal read from text gets while it fits, so that growing
	// amounts do not change the type, and with it rebuild the table, again and again.
	roomyPrecision = 18
	// doubleWholeDigits and doubleDigits bound the numbers that a double stands for faithfully.
	doubleWholeDigits = 15
	doubleDigits      = 17
)

// Profile sums up the values that a column has held. Merging is commutative and associative,
// so a column's type does not depend on the order in which its values arrived.
type Profile struct {
	// Kinds is sorted, and empty while every value is NULL.
	Kinds []Kind `json:"kinds,omitempty"`
	// Whole and Scale are the most digits before and after the point of an exact number.
	Whole int `json:"whole,omitempty"`
	Scale int `json:"scale,omitempty"`
	// Long is set once there is a number that no double may stand for.
	Long bool `json:"long,omitempty"`
	// Inferred is set once a kind was read off text rather than declared by the source.
	Inferred bool `json:"inferred,omitempty"`
	Nullable bool `json:"nullable,omitempty"`
	// Blank is set once an empty string was read off text. In any type but text it stands for NULL.
	Blank bool `json:"blank,omitempty"`
}

// IsLong reports whether a number with so many digits, before the point and in all, is too long for a double.
func IsLong(whole, significant int) bool {
	return whole > doubleWholeDigits || significant > doubleDigits
}

// ProfileOf returns the profile of a column whose source declares its type.
func ProfileOf(t Type) Profile {
	if t.Kind == Null {
		return Profile{Nullable: true}
	}
	p := Profile{Kinds: []Kind{t.Kind}}
	if t.Exact() {
		p.Whole = t.WholeDigits()
		p.Scale = t.Scale
		p.Long = IsLong(p.Whole, p.Whole+p.Scale)
	}
	return p
}

// Merge returns the profile of both sets of values.
func (p Profile) Merge(other Profile) Profile {
	kinds := slices.Concat(p.Kinds, other.Kinds)
	slices.Sort(kinds)
	return Profile{
		Kinds:    slices.Compact(kinds),
		Whole:    max(p.Whole, other.Whole),
		Scale:    max(p.Scale, other.Scale),
		Long:     p.Long || other.Long,
		Inferred: p.Inferred || other.Inferred,
		Nullable: p.Nullable || other.Nullable,
		Blank:    p.Blank || other.Blank,
	}
}

// Type returns the narrowest type that holds every value exactly; failing that, text.
func (p Profile) Type() Type {
	switch {
	case len(p.Kinds) == 0 && p.Blank:
		return Of(Text)
	case len(p.Kinds) == 0:
		return Of(Null)
	case p.only(Bigint):
		return Of(Bigint)
	case p.only(Bigint, Decimal):
		return p.decimal()
	case p.only(Bigint, Decimal, Double) && p.Long:
		return Of(Text)
	case p.only(Bigint, Decimal, Double):
		return Of(Double)
	case len(p.Kinds) == 1:
		return Of(p.Kinds[0])
	case p.only(Date, Timestamp):
		return Of(Timestamp)
	}
	return Of(Text)
}

func (p Profile) decimal() Type {
	switch precision := p.Whole + p.Scale; {
	case precision > MaxPrecision:
		return Of(Text)
	case !p.Inferred:
		return DecimalOf(p.Whole, p.Scale)
	case precision <= roomyPrecision:
		return DecimalOf(roomyPrecision-p.Scale, p.Scale)
	}
	return DecimalOf(MaxPrecision, p.Scale)
}

// only reports whether the values are of no other kinds than these.
func (p Profile) only(kinds ...Kind) bool {
	return !slices.ContainsFunc(p.Kinds, func(k Kind) bool { return !slices.Contains(kinds, k) })
}
