package postgres

import (
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/chronoform/chronoform/executor/source/internal/schema"
	"github.com/chronoform/chronoform/hclspec/datatype"
)

// kinds has the types that have a counterpart without parameters.
var kinds = map[oid]datatype.Kind{
	pgtype.BoolOID:        datatype.Boolean,
	pgtype.Float4OID:      datatype.Double,
	pgtype.Float8OID:      datatype.Double,
	pgtype.ByteaOID:       datatype.Binary,
	pgtype.UUIDOID:        datatype.UUID,
	pgtype.JSONOID:        datatype.JSON,
	pgtype.JSONBOID:       datatype.JSON,
	pgtype.DateOID:        datatype.Date,
	pgtype.TimeOID:        datatype.Time,
	pgtype.TimestampOID:   datatype.Timestamp,
	pgtype.TimestamptzOID: datatype.TimestampTZ,
}

// integerDigits has the most digits of each integer type.
var integerDigits = map[oid]int{pgtype.Int2OID: 5, pgtype.Int4OID: 10, pgtype.OIDOID: 10, pgtype.Int8OID: 19}

const moneyOID oid = 790

// column gives an attribute its type in Chronoform.
func (a attribute) column() schema.Column {
	c := schema.Column{
		ID:     a.Number,
		Name:   a.Name,
		Native: a.Native,
		Digits: integerDigits[a.Type],
		Padded: a.Type == pgtype.BPCharOID,
	}
	kind, hasKind := kinds[a.Type]
	whole, scale, bounded := numericDigits(a.Typmod)
	switch {
	case hasKind:
		c.Type = datatype.Of(kind)
	case c.Digits > 0:
		c.Type = datatype.Of(datatype.Bigint)
	case a.Type == pgtype.NumericOID && bounded && whole+scale <= datatype.MaxPrecision:
		c.Type = datatype.DecimalOf(whole, scale)
	default:
		c.Type = datatype.Of(datatype.Text)
		c.KeptAsText = !a.Textual
		c.Money = a.Type == moneyOID
	}
	return c
}

// numericDigits reads a numeric's modifier, whose scale may be negative or above its precision. Past a header, the
// modifier has the precision in its upper 16 bits, and the scale as a signed number in its lowest 11.
func numericDigits(typmod int32) (whole, scale int, bounded bool) {
	const (
		header    = 4
		scaleBits = 0x7ff
		scaleSign = 0x400
	)
	bits := int(typmod - header)
	precision := bits >> 16
	scale = ((bits & scaleBits) ^ scaleSign) - scaleSign
	return max(precision-scale, 0), max(scale, 0), typmod >= header
}
