package files

import (
	"fmt"
	"strings"

	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/state"
)

// lsnScheme is LSN, command id, seqval and operation. Absent parts are zeros, so that exports with
// and without them can be compared.
const lsnScheme state.PositionScheme = "__$start_lsn"

// The widths of a position's parts, in hex digits.
const (
	lsnDigits     = 20
	commandDigits = 8
	orderDigits   = 32
)

// These tell a user what a position must look like.
const (
	lsnForm   = "an LSN such as 0x0000002A000001F00003"
	orderForm = "a whole number, hex digits after 0x, or an LSN such as 16/B374D848"
)

// findPosition settles what orders the changes. Positions other than _seq are text of a fixed width.
func (l *layout) findPosition(h *header, order []string, isSQLServer bool) {
	l.position = "NULL"
	var parts []string
	switch sequence := h.column(string(state.Sequence)); {
	case order != nil:
		for _, name := range order {
			c := h.required(name, "order", "Export it, or correct order in format.")
			if c != nil {
				parts = append(parts, l.checkedPart(c, numberHex(c, orderDigits), orderForm))
			}
		}
		l.scheme = state.PositionScheme(strings.Join(order, ", "))
		if l.scheme == state.Sequence || l.scheme == lsnScheme {
			l.scheme += " (format.order)"
		}
	case isSQLServer:
		parts = l.sqlServerPosition(h)
	case sequence != nil:
		h.optional(sequence.name)
		l.scheme = state.Sequence
		l.position = sequence.value
		if sequence.stored.Kind != datatype.Bigint {
			text := sequence.text()
			l.position = onlyIf(fullMatch("trim("+text+")", `\d+`), "TRY_CAST("+text+" AS BIGINT)")
		}
		l.checkedPart(sequence, onlyIf("_position >= 0", "_position"), "a whole number that is not negative")
	}
	if len(parts) > 0 && isSQLServer {
		parts = append(parts, "trim("+h.column(sqlServerOperation).text()+")")
	}
	if len(parts) > 0 {
		l.position = "(" + strings.Join(parts, " || '.' || ") + ")"
	}
}

// sqlServerPosition returns the SQL of the LSN, the command id and the seqval, or nil if the file has no order.
func (l *layout) sqlServerPosition(h *header) []string {
	lsn := h.optional(string(lsnScheme))
	command := h.optional("__$command_id")
	seqval := h.optional("__$seqval")
	parts := []string{zeros(lsnDigits), zeros(commandDigits), zeros(lsnDigits)}
	switch {
	case lsn != nil:
		l.scheme = lsnScheme
		l.coarse = command == nil && seqval == nil
		parts[0] = l.checkedPart(lsn, lsnHex(lsn), lsnForm)
	case seqval != nil:
		l.scheme = "__$seqval"
		command = nil
	default:
		return nil // A command id alone orders nothing across transactions.
	}
	optional := func(c *column, value, form, absent string) string {
		isAbsent := "COALESCE(" + c.text() + ", '') = ''"
		return l.checkedPart(c, "CASE"+when(isAbsent, absent)+" ELSE "+value+" END", form)
	}
	if command != nil {
		parts[1] = optional(command, numberHex(command, commandDigits), "a whole number", parts[1])
	}
	if seqval != nil {
		parts[2] = optional(seqval, lsnHex(seqval), lsnForm, parts[2])
	}
	return parts
}

// checkedPart adds a check that a part of the position is never NULL, and returns that part.
func (l *layout) checkedPart(c *column, value, form string) string {
	l.addCheck(check{
		condition: value + " IS NULL",
		column:    c,
		summary:   "Unreadable position",
		detail:    "is not a position. Every row needs " + form + ".",
	})
	return value
}

func zeros(digits int) string { return duck.Text(strings.Repeat("0", digits)) }

func padWithZeros(text string, width int) string {
	return fmt.Sprintf("lpad(%s, %d, '0')", text, width)
}

// lsnHex reads 10 bytes. Without 0x all digits must be there, since a spreadsheet may have dropped some.
func lsnHex(c *column) string {
	text := "upper(replace(trim(" + c.text() + "), ':', ''))"
	hasPrefix := fullMatch(text, fmt.Sprintf(`(0X|\\X)[0-9A-F]{1,%d}`, lsnDigits))
	hasAllDigits := fullMatch(text, fmt.Sprintf(`[0-9A-F]{%d}`, lsnDigits))
	return "CASE" + when(hasPrefix, padWithZeros(text+"[3:]", lsnDigits)) + when(hasAllDigits, text) + " END"
}

// numberHex reads a number that is written in decimal, in hex after 0x, or as a PostgreSQL LSN.
func numberHex(c *column, width int) string {
	text := "upper(trim(" + c.text() + "))"
	high := "split_part(" + text + ", '/', 1)"
	low := "split_part(" + text + ", '/', 2)"
	digits := "CASE" +
		when(fullMatch(text, `\d+`), "hex(TRY_CAST("+text+" AS UHUGEINT))") +
		when(fullMatch(text, `0X[0-9A-F]+`), text+"[3:]") +
		when(fullMatch(text, `[0-9A-F]{1,8}/[0-9A-F]{1,8}`), high+" || "+padWithZeros(low, 8)) +
		" END"
	return onlyIf(fmt.Sprintf("length(%s) <= %d", digits, width), padWithZeros(digits, width))
}

// positionBefore compares two positions of one scheme, given as text.
func positionBefore(a, b string) bool { return len(a) < len(b) || len(a) == len(b) && a < b }
