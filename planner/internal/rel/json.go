package rel

import (
	"encoding/json"
	"fmt"
)

// blankOperators returns an empty operator of each type.
func blankOperators() []Operator {
	return []Operator{
		&Scan{}, &Constants{}, &Series{}, &Filter{}, &Project{}, &Unique{}, &Join{}, &Union{},
		&Aggregate{}, &OrderedAggregate{}, &Top{}, &Limit{}, &Window{}, &Versions{}, &Calendar{},
	}
}

// encodedNode is a node in JSON. It leaves out the properties, which are derived again.
type encodedNode struct {
	Operator string          `json:"operator"`
	Fields   json.RawMessage `json:"fields"`
	Inputs   []*Node         `json:"inputs,omitempty"`
}

// MarshalJSON writes the tree, so that a plan stays plain data.
func (n *Node) MarshalJSON() ([]byte, error) {
	fields, err := json.Marshal(n.Operator)
	if err != nil {
		return nil, err
	}
	return json.Marshal(encodedNode{Operator: n.Operator.Name(), Fields: fields, Inputs: n.Inputs})
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (n *Node) UnmarshalJSON(data []byte) error {
	var encoded encodedNode
	if err := json.Unmarshal(data, &encoded); err != nil {
		return err
	}
	for _, operator := range blankOperators() {
		if operator.Name() != encoded.Operator {
			continue
		}
		if err := json.Unmarshal(encoded.Fields, operator); err != nil {
			return err
		}
		*n = *New(operator, encoded.Inputs...)
		return nil
	}
	return fmt.Errorf("there is no operator %q; upgrade Chronoform", encoded.Operator)
}
