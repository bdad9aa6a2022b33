package dictionary

import (
	"bytes"
	"fmt"
	"iter"
	"slices"
	"strconv"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/edit"
)

// readCSV reads rows of a key and a value. Spreadsheets save them with commas, semicolons or tabs,
// and the first of those that fits every row is taken.
func readCSV(d *Dictionary, text []byte) error {
	if d.Dialect != Native {
		return readLogstashCSV(d, text)
	}
	var commaFault error
	separators := []string{",", ";", "\t"}
	if eachPair(text, ";", requireNumber) == nil { // its commas are decimal ones
		separators = []string{";"}
	}
	for _, separator := range separators {
		err := eachPair(text, separator, func(_, _ []byte) error { return nil })
		if err == nil {
			return eachPair(text, separator, func(key, value []byte) error { return d.add(key, event.TextBytes(value)) })
		}
		if commaFault == nil {
			commaFault = err
		}
	}
	return commaFault
}

func requireNumber(_, value []byte) error {
	if len(value) == 0 || len(bytes.Trim(value, "0123456789,.+-")) > 0 {
		return strconv.ErrSyntax
	}
	return nil
}

func eachPair(text []byte, separator string, visit func(key, value []byte) error) error {
	dialect := edit.Dialect{Separator: []byte(separator), Quote: []byte(`"`), MaxColumns: edit.MaxFields, Trims: true}
	s := new(edit.Scratch)
	filled := func(v event.Value) bool { return v.Kind() != event.Null }
	for number, row := range rows(text) {
		if number == 1 && string(bytes.TrimSpace(row)) == "sep="+separator { // Excel's way to name it
			continue
		}
		if !dialect.Cut(row, s) {
			return quoteError(number)
		}
		if !slices.ContainsFunc(s.Values, filled) {
			continue
		}
		if len(s.Values) < 2 || slices.ContainsFunc(s.Values[2:], filled) {
			return fmt.Errorf("line %d does not have two columns; write a key, a comma and a value on each line, and quote a column that has a comma", number)
		}
		if err := visit(columnText(s.Values[0]), columnText(s.Values[1])); err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
	}
	return nil
}

func quoteError(line int) error {
	return fmt.Errorf(`line %d: a quote is out of place or not closed; put the whole column in quotes, and write "" for one within it`, line)
}

func columnText(column event.Value) []byte {
	if column.Kind() == event.Null {
		return nil
	}
	return column.Bytes()
}

// rows yields each row and the number of its first line. A row goes on for as long as a quote is open.
func rows(text []byte) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		var start, end int    // of the row, in text
		var lines, quotes int // seen so far
		first := 1            // the number of the row's first line
		for line := range bytes.Lines(text) {
			end += len(line)
			lines++
			quotes += bytes.Count(line, []byte(`"`))
			if quotes%2 != 0 && end < len(text) {
				continue
			}
			row := text[start:end]
			if lines > first {
				row = bytes.ReplaceAll(row, []byte("\r\n"), []byte("\n"))
			}
			if !yield(first, row) {
				return
			}
			start = end
			first = lines + 1
		}
	}
}
