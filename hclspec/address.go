package hclspec

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/hclspec/expr"
)

// Layer is the first part of an address.
type Layer string

// The layers, in the direction in which data flows.
const (
	LayerSource  Layer = "source"
	LayerStaging Layer = "staging"
	LayerServing Layer = "serving"
)

// LayerStage holds the hidden tables in which a serving table keeps partial results. No block or flag can name one.
const LayerStage Layer = "stage"

// Address names a table or a source, such as staging.invoices. It is in lower case.
type Address struct {
	Layer Layer
	Name  string
}

// ParseAddress reads an address.
func ParseAddress(text string) (Address, error) {
	layer, name, _ := strings.Cut(strings.ToLower(text), ".")
	known := slices.Contains([]Layer{LayerSource, LayerStaging, LayerServing}, Layer(layer))
	if !known || name == "" {
		return Address{}, fmt.Errorf("%q is not an address; write staging.NAME, serving.NAME or source.NAME", text)
	}
	return Address{Layer(layer), name}, nil
}

func (a Address) String() string { return string(a.Layer) + "." + a.Name }

// Compare orders addresses by name, staging tables before serving tables.
func (a Address) Compare(b Address) int {
	if a.Layer != b.Layer {
		return strings.Compare(string(b.Layer), string(a.Layer))
	}
	return strings.Compare(a.Name, b.Name)
}

// MarshalText writes the address.
func (a Address) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

// UnmarshalText reads the address.
func (a *Address) UnmarshalText(text []byte) (err error) {
	for _, layer := range []Layer{LayerStage, LayerMart} {
		if name, isIn := strings.CutPrefix(string(text), string(layer)+"."); isIn {
			*a = Address{layer, name}
			return nil
		}
	}
	*a, err = ParseAddress(string(text))
	return err
}

// Reference is an address as written in a block. Its address is zero if it could not be read.
type Reference struct {
	Address Address
	Range   hcl.Range
}

// addressIn reads an expression of the form a.b. It does not check that a is a layer. Any other gives zero.
func addressIn(e hcl.Expression) Address {
	traversal, _ := hcl.AbsTraversalForExpr(e)
	if len(traversal) != 2 {
		return Address{}
	}
	name, ok := expr.StepName(traversal[1])
	if !ok {
		return Address{}
	}
	return Address{Layer(traversal.RootName()), strings.ToLower(name)}
}

// SuggestAddress offers the address that was probably meant: the same name in another layer, or a near one.
func SuggestAddress(wanted Address, declared []Address) string {
	names := make([]string, len(declared))
	for i, address := range declared {
		if address.Name == wanted.Name {
			return fmt.Sprintf(" Did you mean %q?", address)
		}
		names[i] = address.String()
	}
	return diag.Suggest(wanted.String(), names)
}
