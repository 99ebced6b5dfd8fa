package hclspec

import (
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/chronoform/chronoform/hclspec/diag"
)

// Block is what every named block has.
type Block struct {
	Name        string
	Description string
	DeclRange   hcl.Range
	// Module is the instance of the module that holds the block, such as module.region["eu"]. It is empty outside one.
	Module string
	// Instance tells the block from others that are made of the same text. It is Module, unless the block has for_each.
	Instance string
	// Invalid means that the block had an error, so its other fields may be incomplete.
	Invalid bool
	// frozen is the text of a table's block or a check, with the values of its constants written in. See freeze.
	frozen string
}

// place tells where the block is declared, and in which instance.
func (b *Block) place() string {
	if b.Instance == "" {
		return Place(b.DeclRange)
	}
	return Place(b.DeclRange) + ", in " + b.Instance
}

// decoder fills a Config, and collects the diagnostics on the way.
type decoder struct {
	config  *Config
	options Options
	diags   hcl.Diagnostics
	expansion
	// current is the instance that is being decoded, and constants holds its variables and locals.
	current   *instance
	constants *constants
	// lenient makes a variable without a value unknown, not an error.
	lenient bool
	// checks and tests hold those that have been decoded, by name.
	checks map[string]*Check
	tests  map[string]*Test
	// pinned means that the blocks are frozen ones.
	pinned bool
	// failures counts the errors met. A bad variable or local is reported once, but counts at each use, so that every
	// block that uses it becomes invalid.
	failures int
}

func (d *decoder) errorf(at hcl.Range, summary, detail string, args ...any) {
	d.report(diag.Errorf(at, summary, detail, args...))
}

// errorIn reports an error in a block that has been decoded.
func (d *decoder) errorIn(block *Block, at hcl.Range, summary, detail string, args ...any) {
	d.blaming(block.Instance, func() { d.errorf(at, summary, detail, args...) })
}

func (d *decoder) report(diags ...*hcl.Diagnostic) {
	d.diags = append(d.diags, diags...)
	if hcl.Diagnostics(diags).HasErrors() {
		d.failures++
	}
}

func oneError(at hcl.Range, summary, detail string, args ...any) hcl.Diagnostics {
	return hcl.Diagnostics{diag.Errorf(at, summary, detail, args...)}
}

// body is the content of the block that is being decoded. Its getters are in attributes.go.
type body struct {
	*decoder
	block  *hcl.Block
	attrs  hcl.Attributes
	blocks hcl.Blocks
	// failuresBefore is the decoder's count before the block was read.
	failuresBefore int
}

// readBody checks a block's content against the attributes and the nested blocks that it may have. An attribute whose
// name ends in "!" is required. Any block takes a description.
func (d *decoder) readBody(block *hcl.Block, attributes []string, nested ...hcl.BlockHeaderSchema) body {
	schema := &hcl.BodySchema{Blocks: nested, Attributes: []hcl.AttributeSchema{{Name: "description"}}}
	for _, name := range attributes {
		name, required := strings.CutSuffix(name, "!")
		schema.Attributes = append(schema.Attributes, hcl.AttributeSchema{Name: name, Required: required})
	}
	b := body{decoder: d, block: block, failuresBefore: d.failures}
	content, diags := block.Body.Content(schema)
	d.report(diags...)
	b.attrs = content.Attributes
	b.blocks = content.Blocks
	return b
}

// finish returns the common part of a named block. Call it last, since it records whether there was an error.
func (b body) finish() Block {
	block := b.header(b.block)
	block.Description = b.text("description")
	block.Invalid = b.failed()
	return block
}

// header returns the name and the place of the current instance of a block.
func (d *decoder) header(block *hcl.Block) Block {
	last := len(block.Labels) - 1
	return Block{
		Name:      d.current.flatName(d.identifier(block.Labels[last], block.LabelRanges[last])),
		DeclRange: block.DefRange,
		Module:    d.current.module.path,
		Instance:  d.current.description(),
	}
}

// failed reports whether there has been an error since readBody.
func (b body) failed() bool { return b.failures > b.failuresBefore }

// identifier checks a name, and returns it in lower case.
func (d *decoder) identifier(name string, at hcl.Range) string {
	if !hclsyntax.ValidIdentifier(name) {
		d.errorf(at, "Invalid name",
			"%q must start with a letter or underscore, and hold only letters, digits, underscores and dashes.", name)
	}
	return strings.ToLower(name)
}

// placeholder stands in for a block of an unknown type, so that references to it raise no more errors.
func (d *decoder) placeholder(block *hcl.Block) Block {
	placeholder := d.header(block)
	placeholder.Invalid = true
	return placeholder
}

// single returns the first of the blocks, and reports the others. It returns nil if there is none.
func (d *decoder) single(blocks hcl.Blocks) *hcl.Block {
	if len(blocks) == 0 {
		return nil
	}
	for _, extra := range blocks[1:] {
		d.errorf(extra.DefRange, "Duplicate block",
			"There is already a %s block at %s. Merge the two.", extra.Type, Place(blocks[0].DefRange))
	}
	return blocks[0]
}

// typeLabel reads a block's first label, which is one of the choices. If it is not, ok is false.
func typeLabel[T ~string](d *decoder, block *hcl.Block, what string, choices ...T) (label T, ok bool) {
	label = oneOf(d, block.Labels[0], block.LabelRanges[0], what, choices...)
	return label, string(label) == block.Labels[0]
}

// oneOf checks that word is among the choices; if not, it reports that and returns the first.
func oneOf[T ~string](d *decoder, word string, at hcl.Range, what string, choices ...T) T {
	if slices.Contains(choices, T(word)) {
		return T(word)
	}
	words := make([]string, len(choices))
	for i, c := range choices {
		words[i] = string(c)
	}
	d.errorf(at, "Unsupported "+what, "This version has no %s %q.%s", what, word, diag.Suggest(word, words))
	return choices[0]
}

// Place writes where something is declared, as in "main.hcl line 3".
func Place(at hcl.Range) string { return at.Filename + " line " + strconv.Itoa(at.Start.Line) }
