package sqlserver

import (
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/chronoform/chronoform/executor/source/internal/schema"
	"github.com/chronoform/chronoform/hclspec/datatype"
)

// dataType is a type with its aliases resolved. A length of -1 is max.
type dataType struct {
	base                     string
	precision, scale, length int
}

func typeOf(c *sql.ColumnType) dataType {
	precision, scale, _ := c.DecimalSize()
	return dataType{base: strings.ToLower(c.DatabaseTypeName()), precision: int(precision), scale: int(scale)}
}

var (
	// kinds has the types that need no more than a kind.
	kinds = map[string]datatype.Kind{
		"bit":              datatype.Boolean,
		"real":             datatype.Double,
		"float":            datatype.Double,
		"uniqueidentifier": datatype.UUID,
		"date":             datatype.Date,
		"datetime":         datatype.Timestamp,
		"smalldatetime":    datatype.Timestamp,
		"binary":           datatype.Binary,
		"varbinary":        datatype.Binary,
		"image":            datatype.Binary,
		"timestamp":        datatype.Binary,
		"geography":        datatype.Binary,
		"geometry":         datatype.Binary,
		"hierarchyid":      datatype.Binary,
		"char":             datatype.Text,
		"varchar":          datatype.Text,
		"text":             datatype.Text,
		"nchar":            datatype.Text,
		"nvarchar":         datatype.Text,
		"ntext":            datatype.Text,
		"xml":              datatype.Text,
	}
	// timeKinds has the types with a scale that fit their kind up to the microsecond.
	timeKinds = map[string]datatype.Kind{
		"time":           datatype.Time,
		"datetime2":      datatype.Timestamp,
		"datetimeoffset": datatype.TimestampTZ,
	}
	// integerDigits and moneyDigits have the most digits before the point.
	integerDigits = map[string]int{"tinyint": 3, "smallint": 5, "int": 10, "bigint": 19}
	moneyDigits   = map[string]int{"smallmoney": 6, "money": 15}
)

func (t dataType) isPadded() bool { return t.base == "char" || t.base == "nchar" }

// usesCodePage reports whether the type is text that is not Unicode.
func (t dataType) usesCodePage() bool {
	return t.base == "char" || t.base == "varchar" || t.base == "text"
}

// isLarge reports whether a before-image may have NULL in place of its value.
func (t dataType) isLarge() bool {
	return t.length < 0 || slices.Contains([]string{"text", "ntext", "image", "xml"}, t.base)
}

// selection reads a value. The server converts text from its code page, since the driver knows not all of its bytes.
// The cast has no length: it would cut silently, and a column can be wider by now than the catalog has shown.
func (t dataType) selection(sql string) string {
	if !t.usesCodePage() {
		return sql
	}
	converted := "CAST(" + sql + " AS nvarchar(max))"
	if t.isPadded() {
		return "RTRIM(" + converted + ")"
	}
	return converted
}

// column chooses the type that holds the attribute's values.
func (a attribute) column() schema.Column {
	const microsecondScale = 6
	const moneyScale = 4
	c := schema.Column{ID: a.id, Name: a.name, Native: a.base, Digits: integerDigits[a.base], Padded: a.isPadded()}
	kind, plain := kinds[a.base]
	timeKind, isTime := timeKinds[a.base]
	if isTime {
		c.Native = fmt.Sprintf("%s(%d)", a.base, a.scale)
	}
	switch {
	case plain:
		c.Type = datatype.Of(kind)
	case c.Digits > 0:
		c.Type = datatype.Of(datatype.Bigint)
	case moneyDigits[a.base] > 0:
		c.Type = datatype.DecimalOf(moneyDigits[a.base], moneyScale)
	case a.base == "decimal" || a.base == "numeric":
		c.Type = datatype.DecimalOf(a.precision-a.scale, a.scale)
		c.Native = fmt.Sprintf("decimal(%d,%d)", a.precision, a.scale)
	case isTime && a.scale <= microsecondScale:
		c.Type = datatype.Of(timeKind)
	default:
		c.Type = datatype.Of(datatype.Text)
		c.KeptAsText = true
		c.Finer = timeKind
	}
	return c
}
