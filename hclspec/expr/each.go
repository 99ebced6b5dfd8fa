package expr

import "github.com/hashicorp/hcl/v2"

// EachRoot is the name of each in a context of constants. No expression can spell it.
const EachRoot = "<each>"

// BindEach makes each.key and each.value constants in an expression of a block with for_each. It edits the syntax. In
// any other block, each stays a name that a table can have.
func BindEach(e hcl.Expression) {
	for _, t := range e.Variables() {
		if len(t) > 1 && t.RootName() == "each" {
			t[0] = hcl.TraverseRoot{Name: EachRoot, SrcRange: t[0].SourceRange()}
		}
	}
}
