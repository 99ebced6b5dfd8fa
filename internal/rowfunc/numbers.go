package rowfunc

import "github.com/chronoform/chronoform/hclspec/datatype"

const (
	notANumber    = "CAST('NaN' AS DOUBLE PRECISION)"
	minusInfinity = "CAST('-inf' AS DOUBLE PRECISION)"
	// positive keeps other numbers from a function, even on a warehouse that evaluates a branch that is not taken.
	positive = "CASE WHEN {x} > 0 THEN {x} END"
)

var numberFunctions = []*Function{
	{
		Name: "sign", Params: []Param{double("x")}, Result: datatype.Bigint,
		duckDB:   sql("sign({x})"),
		standard: sql("CASE WHEN {x} = " + notANumber + " THEN 0 ELSE SIGN({x}) END"),
	},
	{
		Name: "sqrt", Params: []Param{double("x")}, Result: datatype.Double,
		duckDB:   sql("sqrt({x})"),
		standard: sql("CASE WHEN {x} < 0 THEN " + notANumber + " ELSE SQRT(ABS({x})) END"),
	},
	ofDouble("cbrt", "CBRT({x})"),
	{
		Name: "power", Aliases: []string{"pow", "**", "^"}, Result: datatype.Double, Partial: true,
		Params:   []Param{double("x"), double("exponent")},
		standard: sql("POWER({x}, {exponent})"),
	},
	partial(ofDouble("exp", "EXP({x})")),
	{
		Name: "ln", Params: []Param{double("x")}, Result: datatype.Double,
		duckDB:   sql("ln({x})"),
		standard: logarithm("LN(" + positive + ")"),
	},
	{
		Name: "log10", Params: []Param{double("x")}, Result: datatype.Double,
		duckDB:    sql("log10({x})"),
		postgres:  logarithm("log10(" + positive + ")"),
		snowflake: logarithm("LOG(10, " + positive + ")"),
	},
	{
		Name: "log2", Params: []Param{double("x")}, Result: datatype.Double,
		duckDB:    sql("log2({x})"),
		postgres:  logarithm("cf_log2(" + positive + ")"),
		snowflake: logarithm("LOG(2, " + positive + ")"),
	},
	{
		Name: "log_to_base", Params: []Param{double("base"), double("x")}, Result: datatype.Double,
		Internal: true, Partial: true,
		duckDB:    sql("log({base}, {x})"),
		postgres:  sql("log10({x}) / log10({base})"),
		snowflake: sql("LOG({base}, {x})"),
	},
	{Name: "pi", Result: datatype.Double, standard: sql("PI()")},
	ofDouble("degrees", "DEGREES({x})"),
	ofDouble("radians", "RADIANS({x})"),
	partial(ofDouble("sin", "SIN({x})")),
	partial(ofDouble("cos", "COS({x})")),
	partial(ofDouble("tan", "TAN({x})")),
	partial(ofDouble("asin", "ASIN({x})")),
	partial(ofDouble("acos", "ACOS({x})")),
	ofDouble("atan", "ATAN({x})"),
	{
		Name: "atan2", Params: []Param{double("y"), double("x")}, Result: datatype.Double,
		standard: sql("ATAN2({y}, {x})"),
	},
	{
		Name: "isnan", Params: []Param{double("x")}, Result: datatype.Boolean,
		standard: sql("{x} = " + notANumber),
	},
	{
		Name: "isinf", Params: []Param{double("x")}, Result: datatype.Boolean,
		standard: sql("- ABS({x}) = " + minusInfinity),
	},
	{
		Name: "isfinite", Params: []Param{double("x")}, Result: datatype.Boolean,
		standard: sql("- ABS({x}) NOT IN (" + minusInfinity + ", " + notANumber + ")"),
	},
	{
		Name: "trunc_double", Params: []Param{double("x")}, Result: datatype.Double, Internal: true,
		standard: sql("TRUNC({x})"),
	},
	{
		// Snowflake rounds a quotient, so there the remainder is taken away first.
		Name: "whole_quotient", Params: []Param{integer("a"), integer("b")}, Result: datatype.Bigint,
		Internal: true, Nullable: true,
		duckDB:    sql("{a} // NULLIF({b}, 0)"),
		postgres:  sql("div({a}, NULLIF({b}, 0))"),
		snowflake: sql("DIV0({a} - MOD({a}, NULLIF({b}, 0)), NULLIF({b}, 0))"),
	},
}

// ofDouble declares a function from a double to a double that all warehouses spell alike.
func ofDouble(name, template string) *Function {
	return &Function{Name: name, Params: []Param{double("x")}, Result: datatype.Double, standard: sql(template)}
}

func partial(f *Function) *Function {
	f.Partial = true
	return f
}

// logarithm extends one of positive numbers to the others, at which only DuckDB does not fail.
func logarithm(ofPositive string) writer {
	return sql("CASE WHEN {x} = 0 THEN " + minusInfinity + " WHEN {x} < 0 THEN " + notANumber +
		" ELSE " + ofPositive + " END")
}
