package mssqltest

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/shopspring/decimal"
	"github.com/sqlc-dev/teesql/ast"
)

// scalar is a compiled expression, so that a result has types even without rows.
type scalar struct {
	sqlType
	label string
	of    func(tuple) value
}

type constant struct {
	sqlType
	value value
}

func fixed(typeName string, v value) scalar {
	return computed(typeName, func(tuple) value { return v })
}

func computed(typeName string, of func(tuple) value) scalar {
	return scalar{sqlType: named(typeName), of: of}
}

func (s *scope) reference(input int, c column) scalar {
	return scalar{sqlType: c.sqlType, label: c.label, of: func(t tuple) value { return t[input][c.name] }}
}

func (s *scope) lookUp(identifiers []*ast.Identifier) scalar {
	name := identifiers[len(identifiers)-1].Value
	var found []scalar
	for i, input := range s.inputs {
		mayBeMeant := len(identifiers) == 1 || strings.EqualFold(identifiers[0].Value, s.aliases[i])
		if c, ok := input.column(name); ok && mayBeMeant {
			found = append(found, s.reference(i, c))
		}
	}
	if len(found) == 0 {
		fail(207, "Invalid column name '%s'.", name)
	} else if len(found) > 1 {
		fail(209, "Ambiguous column name '%s'.", name)
	}
	return found[0]
}

func (s *scope) scalar(expression ast.ScalarExpression) scalar {
	switch e := expression.(type) {
	case *ast.ColumnReferenceExpression:
		return s.lookUp(e.MultiPartIdentifier.Identifiers)
	case *ast.VariableReference:
		p, declared := s.parameters[e.Name]
		if !declared {
			fail(137, "Must declare the scalar variable %q.", e.Name)
		}
		return fixed(p.name, p.value)
	case *ast.NullLiteral:
		return fixed("int", nil)
	case *ast.IntegerLiteral:
		return fixed("bigint", must(strconv.ParseInt(e.Value, 10, 64)))
	case *ast.NumericLiteral:
		return fixed("decimal", must(decimal.NewFromString(e.Value)))
	case *ast.RealLiteral:
		return fixed("float", must(strconv.ParseFloat(e.Value, 64)))
	case *ast.StringLiteral:
		return fixed("nvarchar", e.Value)
	case *ast.BinaryLiteral:
		return fixed("varbinary", must(hex.DecodeString(e.Value[2:])))
	case *ast.ParenthesisExpression:
		return s.scalar(e.Expression)
	case *ast.UnaryExpression:
		if e.UnaryExpressionType == "Negative" {
			operand := s.scalar(e.Expression)
			negated := scalar{of: func(t tuple) value { return "-" + fmt.Sprint(operand.of(t)) }}
			return negated.as(named(operand.name, 38, 10))
		}
	case *ast.BinaryExpression:
		if e.BinaryExpressionType == "Add" {
			a := s.scalar(e.FirstExpression)
			b := s.scalar(e.SecondExpression)
			return scalar{sqlType: a.sqlType, of: func(t tuple) value { return a.of(t).(int64) + b.of(t).(int64) }}
		}
	case *ast.CastCall:
		cast := s.scalar(e.Parameter).as(typeOf(e.DataType))
		return scalar{sqlType: cast.sqlType, of: func(t tuple) value { // It cuts text without an error.
			if text, ok := cast.of(t).(string); ok && cast.length > 0 {
				return fmt.Sprintf("%.*s", cast.length, text)
			}
			return cast.of(t)
		}}
	case *ast.CoalesceExpression:
		list := s.scalars(e.Expressions)
		return scalar{sqlType: list[0].sqlType, of: func(t tuple) (v value) {
			for i := 0; i < len(list) && v == nil; i++ {
				v = list[i].of(t)
			}
			return v
		}}
	case *ast.ScalarSubquery:
		result := s.query(e.QueryExpression)
		var first value
		if len(result.rows) > 0 {
			first = result.rows[0][result.columns[0].name]
		}
		return scalar{sqlType: result.columns[0].sqlType, of: func(tuple) value { return first }}
	case *ast.FunctionCall:
		only(e, "FunctionName", "Parameters")
		return s.function(strings.ToUpper(e.FunctionName.Value), e.Parameters)
	}
	panic(fmt.Sprintf("the simulator does not know this %T", expression))
}

func (x scalar) as(t sqlType) scalar {
	return scalar{sqlType: t, of: func(r tuple) value { return convert(x.of(r), t) }}
}

func (s *scope) scalars(expressions []ast.ScalarExpression) (list []scalar) {
	for _, e := range expressions {
		list = append(list, s.scalar(e))
	}
	return list
}

func (s *scope) function(name string, parameters []ast.ScalarExpression) scalar {
	switch name {
	case "COUNT_BIG":
		s.aggregated = true
		return fixed("bigint", int64(len(s.group)))
	case "DATEPART":
		part := parameters[0].(*ast.ColumnReferenceExpression)
		if joined(part.MultiPartIdentifier.Identifiers, ".") != "tzoffset" {
			unknown("that date part")
		}
		_, offset := s.scalar(parameters[1]).of(nil).(time.Time).Zone()
		return fixed("int", int64(offset/60))
	}
	args := s.scalars(parameters)
	text := func(i int, t tuple) string { return args[i].of(t).(string) }
	switch fmt.Sprintf("%s/%d", name, len(args)) {
	case "MIN/1":
		var least value
		for _, t := range s.group {
			if v := args[0].of(t); v != nil && (least == nil || compare(v, least) < 0) {
				least = v
			}
		}
		s.aggregated = true
		return scalar{sqlType: args[0].sqlType, of: func(tuple) value { return least }}
	case "DB_NAME/0":
		return fixed("nvarchar", databaseName)
	case "DB_ID/0":
		return fixed("smallint", databaseID)
	case "USER_NAME/0":
		return fixed("nvarchar", s.user)
	case "SYSUTCDATETIME/0":
		return fixed("datetime2", s.now)
	case "SYSDATETIMEOFFSET/0":
		return fixed("datetimeoffset", s.now.In(s.settings.Zone))
	case "QUOTENAME/1":
		return fixed("nvarchar", "["+strings.ReplaceAll(text(0, nil), "]", "]]")+"]")
	case "RTRIM/1":
		return scalar{sqlType: args[0].sqlType, of: func(t tuple) value {
			if args[0].of(t) == nil {
				return nil
			}
			return strings.TrimRight(text(0, t), " ")
		}}
	case "OBJECT_ID/1":
		return fixed("int", map[string]value{s.settings.Cloud: int64(1)}[text(0, nil)])
	case "REPLICATE/2":
		return fixed("nvarchar", strings.Repeat(text(0, nil), int(args[1].of(nil).(int64))))
	case "CURRENT_TIMEZONE_ID/0":
		if s.settings.Version < 16 && s.settings.Edition != azure {
			fail(195, "'CURRENT_TIMEZONE_ID' is not a recognized built-in function name.")
		}
		return fixed("nvarchar", s.settings.ZoneName)
	case "SERVERPROPERTY/1":
		properties := map[string]value{"EngineEdition": s.settings.Edition, "ProductMajorVersion": s.settings.Version}
		return fixed("sql_variant", properties[text(0, nil)])
	case "COLLATIONPROPERTY/2":
		properties := map[string]value{defaultCollation + " CodePage": 1252, "Polish_CI_AS CodePage": 1250}
		return computed("sql_variant", func(t tuple) value {
			return properties[fmt.Sprint(args[0].of(t), " ", text(1, t))]
		})
	case "TYPE_NAME/1":
		return computed("nvarchar", func(t tuple) value {
			for typeName, f := range families {
				if f.id == args[0].of(t) {
					return typeName
				}
			}
			return nil
		})
	case "HAS_PERMS_BY_NAME/3":
		securable := map[string]string{"DATABASE": "", "OBJECT": unquoted(text(0, nil))}[text(1, nil)]
		return fixed("int", truth(s.may(text(2, nil), securable)))
	case "HAS_PERMS_BY_NAME/5":
		object := unquoted(text(0, nil))
		return computed("int", func(t tuple) value {
			_, exists := s.tables[object].column(text(3, t))
			return truth(exists && text(1, t) == "OBJECT" && text(4, t) == "COLUMN" && s.may(text(2, t), object))
		})
	}
	panic("the simulator does not know the function " + name)
}

func unquoted(name string) string {
	return strings.ToLower(strings.NewReplacer("]]", "]", "].[", ".").Replace(name[1 : len(name)-1]))
}

// comparisonSigns holds, for each comparison, the results of compare that satisfy it.
var comparisonSigns = map[string][]int{
	"Equals":               {0},
	"NotEqualToBrackets":   {-1, 1},
	"GreaterThan":          {1},
	"GreaterThanOrEqualTo": {0, 1},
	"LessThan":             {-1},
	"LessThanOrEqualTo":    {-1, 0},
}

// condition compiles a test for being true. It has no NOT, so unknown can count as false.
func (s *scope) condition(expression ast.BooleanExpression) func(tuple) bool {
	compared := func(a, b scalar, signs ...int) func(tuple) bool {
		return func(t tuple) bool {
			x := a.of(t)
			y := b.of(t)
			return x != nil && y != nil && slices.Contains(signs, compare(x, y))
		}
	}
	switch e := expression.(type) {
	case *ast.BooleanBinaryExpression:
		a := s.condition(e.FirstExpression)
		b := s.condition(e.SecondExpression)
		if e.BinaryExpressionType == "And" {
			return func(t tuple) bool { return a(t) && b(t) }
		}
		return func(t tuple) bool { return a(t) || b(t) }
	case *ast.BooleanParenthesisExpression:
		return s.condition(e.Expression)
	case *ast.BooleanIsNullExpression:
		operand := s.scalar(e.Expression)
		return func(t tuple) bool { return (operand.of(t) != nil) == e.IsNot }
	case *ast.BooleanInExpression:
		only(e, "Expression", "Values")
		operand := s.scalar(e.Expression)
		list := s.scalars(e.Values)
		return func(t tuple) bool {
			return slices.ContainsFunc(list, func(item scalar) bool { return compared(operand, item, 0)(t) })
		}
	case *ast.BooleanComparisonExpression:
		if signs, known := comparisonSigns[e.ComparisonType]; known {
			return compared(s.scalar(e.FirstExpression), s.scalar(e.SecondExpression), signs...)
		}
	}
	panic(fmt.Sprintf("the simulator does not know this %T", expression))
}
