package tidy

import (
	"bytes"
	"slices"
	"testing"
	"unicode/utf8"
)

func FuzzExport(f *testing.F) {
	for _, seed := range []string{
		"Title\r\n\r\n_op;a\r\nI;\"x\r\n\"\"y\"\r\n\r\n(1 row affected)\r\n",
		"sep=|\n_op|a\n---|-\nI|\x00\n",
		"_op a\n--- --\nI   é\n",
		"\ufeff_op, a\rI, \"x\" \r_op, a\r",
	} {
		f.Add([]byte(seed), false)
	}
	f.Add([]byte("I\t\"x\n"), true)
	f.Fuzz(func(t *testing.T, export []byte, headerless bool) {
		options := Options{
			Delimiters: ",;\t|",
			IsHeader:   func(names []string) bool { return slices.Contains(names, "_op") },
		}
		if headerless {
			options.Names = []string{"_op", "a"}
			options.Unquoted = true
		}
		table, err := Find(bytes.NewReader(export), options)
		if err != nil {
			return
		}
		var plain bytes.Buffer
		if _, err := table.Copy(&plain, bytes.NewReader(export)); err != nil {
			return
		}
		if table.Delimiter < utf8.RuneSelf && !utf8.Valid(plain.Bytes()) {
			t.Errorf("the copy is not UTF-8: %q", &plain)
		}
	})
}

func FuzzFields(f *testing.F) {
	f.Add("a,\"b,\"\"c\",,\"\"")
	f.Fuzz(func(t *testing.T, row string) {
		fields, open := split([]byte(row), ',', false)
		again, _ := split(join(fields, ','), ',', false)
		if !open && !slices.Equal(texts(fields), texts(again)) && !slices.Contains(texts(fields), "\x00") {
			t.Errorf("%v has become %v", fields, again)
		}
	})
}
