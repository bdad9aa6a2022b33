package csv

import (
	"bytes"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/filters/internal/edit"
)

// dialect is RFC 4180 with a separator and a quote of the user's choice.
type dialect struct {
	separator, quote []byte
	maxColumns       int
}

// cut leaves a row's columns in s.Values, some of them in s.Text. It reports false if the row is
// malformed or too wide.
func (d *dialect) cut(row []byte, s *edit.Scratch) bool {
	row = bytes.TrimSuffix(bytes.TrimSuffix(row, []byte("\n")), []byte("\r"))
	s.Values, s.Text = s.Values[:0], s.Text[:0]
	for more := len(row) > 0; more; {
		var column []byte
		v := event.Nil()
		if len(d.quote) > 0 && bytes.HasPrefix(row, d.quote) {
			var closed bool
			column, row, closed = d.unquote(row[len(d.quote):], s)
			row, more = bytes.CutPrefix(row, d.separator)
			if !closed || !more && len(row) > 0 {
				return false
			}
			v = event.TextBytes(column)
		} else if column, row, more = bytes.Cut(row, d.separator); len(column) > 0 {
			if len(d.quote) > 0 && bytes.Contains(column, d.quote) {
				return false
			}
			v = event.TextBytes(column)
		}
		s.Values = append(s.Values, v)
		if len(s.Values) > d.maxColumns {
			return false
		}
	}
	return true
}

// unquote reads up to the closing quote.
func (d *dialect) unquote(row []byte, s *edit.Scratch) (column, rest []byte, closed bool) {
	start := len(s.Text)
	for {
		column, row, closed = bytes.Cut(row, d.quote)
		s.Text = append(s.Text, column...)
		if !bytes.HasPrefix(row, d.quote) {
			return s.Text[start:], row, closed
		}
		s.Text, row = append(s.Text, d.quote...), row[len(d.quote):]
	}
}
