package rowfunc

import (
	"fmt"
	"strings"

	"github.com/chronoform/chronoform/hclspec/datatype"
)

// part is a number that a timestamp {x} has, in the SQL of the two servers.
type part struct{ postgres, snowflake string }

const (
	snowflakeEpoch       = "CAST('1970-01-01' AS TIMESTAMP_NTZ)"
	snowflakeMicrosecond = "DATEDIFF('microsecond', DATE_TRUNC('minute', {x}), {x})"
)

var (
	yearPart        = part{"EXTRACT(year FROM {x})", "YEAR({x})"}
	monthPart       = part{"EXTRACT(month FROM {x})", "MONTH({x})"}
	dayPart         = part{"EXTRACT(day FROM {x})", "DAY({x})"}
	hourPart        = part{"EXTRACT(hour FROM {x})", "HOUR({x})"}
	minutePart      = part{"EXTRACT(minute FROM {x})", "MINUTE({x})"}
	secondPart      = part{"floor(EXTRACT(second FROM {x}))", "SECOND({x})"}
	microsecondPart = part{"EXTRACT(microseconds FROM {x})", snowflakeMicrosecond}
	weekPart        = part{"EXTRACT(week FROM {x})", "WEEKISO({x})"}
	isoYearPart     = part{"EXTRACT(isoyear FROM {x})", "YEAROFWEEKISO({x})"}
	isoDayPart      = part{"EXTRACT(isodow FROM {x})", "DAYOFWEEKISO({x})"}
	weekdayPart     = isoDayPart.within("MOD(%s, 7)")
	dayOfYearPart   = part{"EXTRACT(doy FROM {x})", "DAYOFYEAR({x})"}
	epochPart       = part{
		"(EXTRACT(epoch FROM {x}) * 1000000)",
		"DATEDIFF('microsecond', " + snowflakeEpoch + ", {x})",
	}

	dayName   = isoDayPart.named("Monday Tuesday Wednesday Thursday Friday Saturday Sunday")
	monthName = monthPart.named("January February March April May June July August September October November December")
)

// within puts a part into a formula that both servers share.
func (p part) within(formula string) part {
	return part{fmt.Sprintf(formula, p.postgres), fmt.Sprintf(formula, p.snowflake)}
}

// named gives the word that has the part's number, counted from 1. No warehouse's locale can change it.
func (p part) named(words string) part {
	formula := "CASE %s"
	for i, word := range strings.Fields(words) {
		formula += fmt.Sprintf(" WHEN %d THEN '%s'", i+1, word)
	}
	return p.within(formula + " END")
}

// function declares the function that DuckDB has for the part.
func (p part) function(name string, result datatype.Kind, aliases ...string) *Function {
	return &Function{
		Name: name, Aliases: aliases, Params: []Param{timestamp("x")}, Result: result,
		duckDB:    sql(name + "({x})"),
		postgres:  sql(p.postgres),
		snowflake: sql(p.snowflake),
	}
}

var dateFunctions = []*Function{
	yearPart.within("CEIL(%s / 1000)").function("millennium", datatype.Bigint),
	yearPart.within("CEIL(%s / 100)").function("century", datatype.Bigint),
	yearPart.within("FLOOR(%s / 10)").function("decade", datatype.Bigint),
	monthPart.within("CEIL(%s / 3)").function("quarter", datatype.Bigint),
	weekPart.function("week", datatype.Bigint, "weekofyear"),
	isoYearPart.function("isoyear", datatype.Bigint),
	part{
		isoYearPart.postgres + " * 100 + " + weekPart.postgres,
		isoYearPart.snowflake + " * 100 + " + weekPart.snowflake,
	}.function("yearweek", datatype.Bigint),
	isoDayPart.function("isodow", datatype.Bigint),
	weekdayPart.function("dayofweek", datatype.Bigint, "weekday"),
	dayOfYearPart.function("dayofyear", datatype.Bigint),
	hourPart.function("hour", datatype.Bigint),
	minutePart.function("minute", datatype.Bigint),
	secondPart.function("second", datatype.Bigint),
	microsecondPart.within("FLOOR(%s / 1000)").function("millisecond", datatype.Bigint),
	microsecondPart.function("microsecond", datatype.Bigint),
	epochPart.within("CAST(%s AS DOUBLE PRECISION) / 1000000").function("epoch", datatype.Double),
	epochPart.within("ROUND(%s / 1000)").function("epoch_ms", datatype.Bigint),
	epochPart.function("epoch_us", datatype.Bigint),
	dayName.function("dayname", datatype.Text),
	monthName.function("monthname", datatype.Text),
	part{"date_trunc('month', {x}) + INTERVAL '1 month -1 day'", "LAST_DAY({x})"}.function("last_day", datatype.Date),
	{
		Name: "make_date", Params: []Param{integer("year"), integer("month"), integer("day")}, Result: datatype.Date,
		Partial: true,
		duckDB:  sql("make_date({year}, {month}, {day})"),
		postgres: guarded("make_date("+int32Of("{year}")+", "+int32Of("{month}")+", "+int32Of("{day}")+")",
			"{year} < 1", "make_date: the year is before 1"),
		// Snowflake would carry February 30 into March.
		snowflake: guarded("DATE_FROM_PARTS({year}, {month}, {day})",
			"{year} < 1 OR MONTH(DATE_FROM_PARTS({year}, {month}, {day})) <> {month} "+
				"OR DAY(DATE_FROM_PARTS({year}, {month}, {day})) <> {day}",
			"make_date: the date is out of range"),
	},
	{
		Name: "to_timestamp", Params: []Param{double("seconds")}, Result: datatype.TimestampTZ, Partial: true,
		duckDB:   sql("to_timestamp({seconds})"),
		postgres: sql("to_timestamp(0) + round({seconds} * 1000000) * INTERVAL '1 microsecond'"),
		snowflake: sql("DATEADD('microsecond', CAST(" + SnowflakeRoundToEven("({seconds} * 1000000)") +
			" AS BIGINT), " + snowflakeEpoch + ")"),
	},
	{
		Name: "microsecond_of_day", Params: []Param{{Name: "x", Kind: datatype.Time}}, Result: datatype.Bigint,
		Internal:  true,
		duckDB:    sql("epoch_us({x})"),
		postgres:  sql(epochPart.postgres),
		snowflake: sql("DATEDIFF('microsecond', CAST('00:00:00' AS TIME), {x})"),
	},
}

// SnowflakeRoundToEven rounds a double to a whole one, and halves to the even one. Snowflake's ROUND has that mode
// only for decimals.
func SnowflakeRoundToEven(sql string) string {
	isHalf := "ABS(" + sql + " - TRUNC(" + sql + ")) = 0.5"
	return "CASE WHEN " + isHalf + " THEN 2 * ROUND(" + sql + " / 2) ELSE ROUND(" + sql + ") END"
}
