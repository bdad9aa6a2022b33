package edit

import (
	"bytes"
	"fmt"

	"github.com/pipeline/pipeline/core/event"
)

// Dialect is RFC 4180 with a separator and a quote of the user's choice. Spaces and tabs around a
// quoted column are padding.
type Dialect struct {
	Separator, Quote []byte
	MaxColumns       int
	// Trims says that they are padding around other columns too.
	Trims bool
	// Exact says that nothing is padding.
	Exact bool
}

// Cut leaves a row's columns in s.Values, some of them in s.Text. An empty one is null unless it is
// quoted. It reports false if the row is malformed or too wide.
func (d *Dialect) Cut(row []byte, s *Scratch) bool {
	row = bytes.TrimSuffix(bytes.TrimSuffix(row, []byte("\n")), []byte("\r"))
	row = bytes.TrimPrefix(row, []byte("\uFEFF")) // the first row of a file that a spreadsheet saved
	s.Values = s.Values[:0]
	s.Text = s.Text[:0]
	for more := len(d.skipPadding(row)) > 0; more; {
		var column event.Value
		if rest := d.skipPadding(row); len(d.Quote) > 0 && bytes.HasPrefix(rest, d.Quote) {
			column, row, more = d.cutQuoted(rest[len(d.Quote):], s)
		} else {
			column, row, more = d.cutPlain(row)
		}
		s.Values = append(s.Values, column)
		if !column.Exists() || len(s.Values) > d.MaxColumns {
			return false
		}
	}
	return true
}

func (d *Dialect) skipPadding(row []byte) []byte {
	for !d.Exact && len(row) > 0 && (row[0] == ' ' || row[0] == '\t') && !bytes.HasPrefix(row, d.Separator) {
		row = row[1:]
	}
	return row
}

// cutPlain reads a column without quotes. It is Missing if it is malformed.
func (d *Dialect) cutPlain(row []byte) (column event.Value, rest []byte, more bool) {
	text, rest, more := bytes.Cut(row, d.Separator)
	if d.Trims {
		text = bytes.TrimSpace(text)
	}
	switch {
	case len(text) == 0:
		column = event.Nil()
	case len(d.Quote) == 0 || !bytes.Contains(text, d.Quote):
		column = event.TextBytes(text)
	}
	return column, rest, more
}

// cutQuoted reads a column from after its opening quote. It is Missing if it is malformed.
func (d *Dialect) cutQuoted(row []byte, s *Scratch) (column event.Value, rest []byte, more bool) {
	start := len(s.Text)
	for {
		text, after, closed := bytes.Cut(row, d.Quote)
		if !closed {
			return event.Value{}, nil, false
		}
		s.Text = append(s.Text, text...)
		row = after
		if !bytes.HasPrefix(row, d.Quote) {
			break
		}
		s.Text = append(s.Text, d.Quote...)
		row = row[len(d.Quote):]
	}
	rest, more = bytes.CutPrefix(d.skipPadding(row), d.Separator)
	if !more && len(rest) > 0 {
		return event.Value{}, nil, false
	}
	return event.TextBytes(s.Text[start:]), rest, more
}

// WhyNotCut says why [Dialect.Cut] has just failed, from what it has left in s.Values.
func (d *Dialect) WhyNotCut(s *Scratch) string {
	if len(s.Values) > d.MaxColumns {
		return fmt.Sprintf("the row has more than %d columns", d.MaxColumns)
	}
	return fmt.Sprintf("column %d has a quote that is not closed, or one in the middle of its text", len(s.Values))
}
