package hclspec

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/hclspec/internal/verbatim"
)

// A frozen block is HCL with the values of its variables, locals and files written in. The state and saved plans store
// tables in this form, so that they can be loaded again without the project.

// These attributes are not constants: they hold addresses, or expressions over rows.
var (
	referenceAttributes = []string{"source", "from", "to", "table"}
	rowAttributes       = []string{
		"where", "on", "having", "assert", "group_by", "order_by", "columns", "key", "unique", "include_columns", "at",
	}
)

// freeze returns the block's frozen text. That is empty for a block with an error, and when variables need no values.
func (b body) freeze() string {
	if b.failed() || b.options.Offline {
		return ""
	}
	labels := slices.Clone(b.block.Labels)
	if last := len(labels) - 1; last >= 0 {
		labels[last] = b.current.flatName(labels[last])
	}
	return formatted(writeBlock(b.block.Type, labels, syntaxOf(b.block), b.frozenValue))
}

func formatted(text string) string { return string(hclwrite.Format([]byte(text))) }

// freezeAlias makes the frozen block call a table by its written name, which is not the one in its address.
func (b body) freezeAlias(in Input) {
	if b.has("as") {
		b.current.rewrite(b.rangeOf("as"), expr.Quote(in.Alias))
		return
	}
	b.current.rewrite(in.Range, in.Address.String()+"\nas = "+expr.Quote(in.Alias))
}

// freezeList makes the frozen block list the tables that an expression stands for, unless it does so as it is written.
func (b body) freezeList(e hcl.Expression, references []Reference) {
	written, _ := hcl.ExprList(e) // It is empty unless this is a list.
	isPlain := slices.EqualFunc(written, references, func(element hcl.Expression, ref Reference) bool {
		address := addressIn(element)
		return address == ref.Address
	})
	if isPlain {
		return
	}
	var tables []string
	for _, ref := range references {
		tables = append(tables, ref.Address.String())
	}
	b.current.rewrite(e.Range(), "["+strings.Join(tables, ", ")+"]")
}

// frozenValue writes the value of an attribute of the block, or of one nested in it.
func (b body) frozenValue(_ *hclsyntax.Body, attr *hclsyntax.Attribute) string {
	if text, isRewritten := b.current.rewrites[attr.Expr.Range()]; isRewritten {
		return text
	}
	file := b.config.Files[b.block.DefRange.Filename]
	// In a staging block, table, key and columns are constants.
	isConstant := b.block.Type == "staging" && attr.Name != "source"
	switch {
	case !isConstant && slices.Contains(referenceAttributes, attr.Name), attr.Name == movedTables:
		return string(attr.Expr.Range().SliceBytes(file))
	case !isConstant && slices.Contains(rowAttributes, attr.Name):
		return b.inline(attr.Expr, file)
	}
	value, _ := b.literal(attr.Expr, b.constants.contextWithAddresses(attr.Expr))
	return value
}

// literal writes a constant's value as HCL. If there is none, ok is false, and the type check reports the cause.
func (b body) literal(e hclsyntax.Expression, context *hcl.EvalContext) (text string, ok bool) {
	value, diags := e.Value(context)
	if diags.HasErrors() || !value.IsWhollyKnown() || value.ContainsMarked() {
		return "null", false
	}
	if hasInfinity(value) || hasAddress(value) {
		return "null", false
	}
	return verbatim.Literal(value), true
}

// inline writes a row expression with the values of its constant parts.
func (b body) inline(e hclsyntax.Expression, text []byte) string {
	var out strings.Builder
	done := e.Range().Start.Byte
	for _, part := range expr.ConstantParts(e) {
		value, ok := b.literal(part, b.constants.context(part))
		if !ok {
			continue
		}
		if _, isDirective := part.(*hclsyntax.TemplateJoinExpr); isDirective {
			value = "${" + value + "}"
		} else {
			value = "(" + value + ")"
		}
		out.WriteString(string(text[done:part.Range().Start.Byte]) + value)
		done = part.Range().End.Byte
	}
	return out.String() + string(text[done:e.Range().End.Byte])
}

// valueWriter returns the text of an attribute's value. The body is the one that holds the attribute.
type valueWriter func(*hclsyntax.Body, *hclsyntax.Attribute) string

// writeBlock writes a block with each attribute on a line of its own, in written order, and then its nested blocks.
func writeBlock(kind string, labels []string, body *hclsyntax.Body, value valueWriter) string {
	text := kind
	for _, label := range labels {
		text += " " + expr.Quote(label)
	}
	text += " {\n"
	byPlace := func(a, b *hclsyntax.Attribute) int { return a.SrcRange.Start.Byte - b.SrcRange.Start.Byte }
	for _, attr := range slices.SortedFunc(maps.Values(body.Attributes), byPlace) {
		text += attr.Name + " = " + value(body, attr) + "\n"
	}
	for _, nested := range body.Blocks {
		text += writeBlock(nested.Type, nested.Labels, nested.Body, value)
	}
	return text + "}\n"
}

// RenameTable gives a table another address in frozen blocks. Expressions go on calling it by its old name.
func RenameTable(frozen string, from, to Address) string {
	file, diags := hclsyntax.ParseConfig([]byte(frozen), "", hcl.InitialPos)
	if diags.HasErrors() {
		return frozen // Config.Pinned reports the error.
	}
	r := &renamer{frozen: []byte(frozen), from: from, to: to}
	var text string
	for _, block := range file.Body.(*hclsyntax.Body).Blocks {
		last := len(block.Labels) - 1
		if block.Type == string(from.Layer) && strings.EqualFold(block.Labels[last], from.Name) {
			block.Labels[last] = to.Name
			r.renamed = true
		}
		if block.Type == string(LayerServing) && block.Labels[0] == string(SQL) {
			text += r.queryBlock(block)
		} else {
			text += writeBlock(block.Type, block.Labels, block.Body, r.value)
		}
	}
	if !r.renamed {
		return frozen
	}
	return formatted(text)
}

// renamer rewrites the references to one table.
type renamer struct {
	frozen   []byte
	from, to Address
	// renamed is set once anything has changed.
	renamed bool
}

// value is a valueWriter. Where the table had no alias, it adds the old name as one.
func (r *renamer) value(body *hclsyntax.Body, attr *hclsyntax.Attribute) string {
	if list, isUnion := attr.Expr.(*hclsyntax.TupleConsExpr); isUnion && attr.Name == "from" {
		return r.unionInputs(list)
	}
	address := addressIn(attr.Expr)
	if address != r.from || !slices.Contains(referenceAttributes, attr.Name) {
		return string(attr.Expr.Range().SliceBytes(r.frozen))
	}
	r.renamed = true
	if body.Attributes["as"] != nil {
		return r.to.String()
	}
	return r.to.String() + "\nas = " + expr.Quote(r.from.Name)
}

// queryBlock leaves the query's text alone, and notes beside it where the table has moved if the text may name it.
func (r *renamer) queryBlock(block *hclsyntax.Block) string {
	moved := readMovedTables(block.Body.Attributes[movedTables])
	_, isTaken := moved[r.from.Name]
	query := strings.ToLower(verbatim.Normalize(constantText(block.Body.Attributes["query"].Expr)))
	if !isTaken && strings.Contains(query, r.from.Name) {
		moved[r.from.Name] = r.from
	}
	for name, address := range moved {
		if address == r.from {
			moved[name] = r.to
			r.renamed = true
		}
	}
	delete(block.Body.Attributes, movedTables)
	return withMovedTables(writeBlock(block.Type, block.Labels, block.Body, r.value), moved)
}

// withMovedTables adds the attribute movedTables to the text of a block, unless it would be empty.
func withMovedTables(block string, moved map[string]Address) string {
	if len(moved) == 0 {
		return block
	}
	var entries []string
	for _, name := range slices.Sorted(maps.Keys(moved)) {
		entries = append(entries, expr.Quote(name)+" = "+moved[name].String())
	}
	return strings.TrimSuffix(block, "}\n") + movedTables + " = { " + strings.Join(entries, ", ") + " }\n}\n"
}

func (r *renamer) unionInputs(list *hclsyntax.TupleConsExpr) string {
	var tables []string
	for _, e := range list.Exprs {
		address := addressIn(e)
		if address == r.from {
			address = r.to
			r.renamed = true
		}
		tables = append(tables, address.String())
	}
	return "[" + strings.Join(tables, ", ") + "]"
}

func hasInfinity(value cty.Value) bool {
	for _, v := range cty.DeepValues(value) {
		if v.Type() == cty.Number && !v.IsNull() && v.AsBigFloat().IsInf() {
			return true
		}
	}
	return false
}

// Unformatted returns frozen blocks without their comments, spaces and separators.
func Unformatted(frozen string) string {
	tokens, _ := hclsyntax.LexConfig([]byte(frozen), "", hcl.InitialPos) // Config.Pinned reports any error.
	layout := []hclsyntax.TokenType{hclsyntax.TokenComment, hclsyntax.TokenNewline, hclsyntax.TokenComma}
	var words []string
	for _, token := range tokens {
		if !slices.Contains(layout, token.Type) {
			words = append(words, string(token.Bytes))
		}
	}
	return strings.Join(words, " ")
}

// SplitChecks cuts a staging table's frozen text into its own block and its checks.
func SplitChecks(frozen string) (block, checks string) {
	if i := strings.Index("\n"+frozen, "\ncheck \""); i >= 0 { // The block's own lines are indented.
		return frozen[:i], frozen[i:]
	}
	return frozen, ""
}
