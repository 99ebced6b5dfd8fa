package hclspec

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/chronoform/chronoform/hclspec/internal/verbatim"
	"github.com/chronoform/chronoform/internal/sqlast"
)

// queryOrigin tells where the lines of a query are written.
type queryOrigin struct {
	// attribute is the place of the block's query.
	attribute hcl.Range
	// filename is that of an entry of Config.Files.
	filename string
	// lines holds, for each line of the query, where it starts in that file.
	lines []hcl.Pos
}

// originOf finds a query in the block's own file, if it stands there as it is. Any other text becomes an entry of
// Config.Files: a file under its path, and what was computed under a name that says so.
func (b body) originOf(e hcl.Expression, text string) queryOrigin {
	origin := queryOrigin{attribute: e.Range(), filename: e.Range().Filename}
	if origin.lines = linesWithin(b.config.Files[origin.filename], e.Range(), text); origin.lines != nil {
		return origin
	}
	origin.filename = "the query at " + Place(e.Range()) + ","
	name := b.current.flatName(b.block.Labels[1])
	if b.current.description() != "" {
		origin.filename += " as rendered for " + name + ","
	}
	if call, isCall := e.(*hclsyntax.FunctionCallExpr); isCall && (call.Name == "file" || call.Name == "templatefile") {
		path, _ := convert.Convert(b.constants.evaluate(call.Args[0]), cty.String) // The call has succeeded.
		origin.filename = pathFrom(b.current.module.dir, verbatim.Normalize(path.AsString()))
		if call.Name == "templatefile" {
			origin.filename += ", as rendered for " + name + ","
		}
	}
	b.config.Files[origin.filename] = []byte(text)
	at := hcl.InitialPos
	for line := range strings.Lines(text) {
		origin.lines = append(origin.lines, at)
		at.Line++
		at.Byte += len(line)
	}
	return origin
}

// linesWithin returns where each line of a text starts in a string or a heredoc, or nil if one is not there.
func linesWithin(file []byte, literal hcl.Range, text string) (starts []hcl.Pos) {
	written := literal.SliceBytes(file)
	at := literal.Start
	if bytes.HasPrefix(written, []byte("<<")) {
		marker, rest, _ := bytes.Cut(written, []byte("\n"))
		written = rest
		at = hcl.Pos{Line: at.Line + 1, Column: 1, Byte: at.Byte + len(marker) + 1}
	}
	for line := range strings.Lines(text) {
		own, rest, _ := bytes.Cut(written, []byte("\n"))
		indent := bytes.Index(own, []byte(strings.TrimSuffix(line, "\n")))
		if indent < 0 {
			return nil
		}
		starts = append(starts, hcl.Pos{Line: at.Line, Column: at.Column + indent, Byte: at.Byte + indent})
		written = rest
		at = hcl.Pos{Line: at.Line + 1, Column: 1, Byte: at.Byte + len(own) + 1}
	}
	return starts
}

// Range returns the place of a part of the query, as far as its first line goes.
func (q *Query) Range(span sqlast.Span) hcl.Range {
	start, end, ok := span.Bytes()
	if !ok {
		return q.origin.attribute
	}
	start = min(start, len(strings.TrimRight(q.Text, "\n")))
	before := q.Text[strings.LastIndexByte(q.Text[:start], '\n')+1 : start]
	marked, _, _ := strings.Cut(q.Text[start:min(max(end, start), len(q.Text))], "\n")
	after := func(at hcl.Pos, text string) hcl.Pos {
		return hcl.Pos{Line: at.Line, Column: at.Column + utf8.RuneCountInString(text), Byte: at.Byte + len(text)}
	}
	first := after(q.origin.lines[strings.Count(q.Text[:start], "\n")], before)
	return hcl.Range{Filename: q.origin.filename, Start: first, End: after(first, marked)}
}
