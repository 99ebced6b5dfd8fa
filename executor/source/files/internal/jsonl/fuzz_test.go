package jsonl

import (
	"bytes"
	"encoding/csv"
	"slices"
	"strings"
	"testing"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/state"
)

func FuzzConvert(f *testing.F) {
	f.Add(`{"_op": "I", "id": 1e3, "a": [1, {"b": null}]}` + "\n" + `{"b": "\u0000\n"}`)
	f.Add(`{"op": "u", "before": {"id": 2}, "after": {"id": 1, "a": "__debezium_unavailable_value"}, ` +
		`"source": {"ts_ms": 1, "lsn": 7, "sequence": "[\"5\",\"7\"]"}}` + "\nnull")
	f.Add(`{"schema": {"fields": [{"field": "after", "fields": [{"field": "a", "type": "bytes", ` +
		`"name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "2"}}, ` +
		`{"field": "b", "name": "io.debezium.time.MicroTime"}]}]}, ` +
		`"payload": {"op": "c", "after": {"id": 1, "a": "/w==", "b": -1}, ` +
		`"source": {"ts_ms": 1, "file": "b.01", "pos": 4}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		c := &Converter{Block: &hclspec.Staging{Key: []string{"id"}}, Files: slices.Values([]*state.File{})}
		var out bytes.Buffer
		whole, err := c.Convert(&out, strings.NewReader(text))
		if err != nil {
			return
		}
		if !whole {
			out.Reset()
			if whole, err = c.Convert(&out, strings.NewReader(text)); !whole || err != nil {
				t.Fatalf("the second pass gives %v, %v", whole, err)
			}
		}
		r := csv.NewReader(&out)
		r.FieldsPerRecord = len(c.Columns) + 1
		if rows, err := r.ReadAll(); err != nil || len(rows) != len(c.Lines) {
			t.Fatalf("%d rows for %d lines: %v", len(rows), len(c.Lines), err)
		}
	})
}
