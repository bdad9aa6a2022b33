package csv

import (
	"bytes"
	"slices"

	"github.com/pipeline/pipeline/core/event"
)

// hasNoData reports whether a row is one that tools leave around a table: blank, only separators,
// Excel's sep= line or a Markdown code fence.
func hasNoData(row []event.Value) bool {
	if len(row) == 0 {
		return true
	}
	first := textOf(row[0])
	if len(first) > 0 && !isSeparatorHint(first) && !isCodeFence(first) {
		return false
	}
	// A writer that quotes only some empty columns tells empty text from null, and so has said something.
	return !slices.ContainsFunc(row[1:], func(column event.Value) bool {
		return isFilled(column) || isQuotedEmpty(column) != isQuotedEmpty(row[0])
	})
}

func isQuotedEmpty(column event.Value) bool {
	return column.Kind() == event.String && len(column.Bytes()) == 0
}

// isSeparatorHint matches "sep=;", and what is left of "sep=," once it is cut at the comma.
func isSeparatorHint(text []byte) bool {
	const hint = "sep="
	text = bytes.TrimRight(text, ",;|:")
	return bytes.EqualFold(text, []byte(hint))
}

func isCodeFence(text []byte) bool {
	language, fenced := bytes.CutPrefix(text, []byte("```"))
	return fenced && len(language) <= len("plaintext") && !bytes.ContainsAny(language, " `")
}

// looksLikeTitle reports whether a row is more like a title or a note on an export than like data.
// That is a guess, so such a row is tagged and never dropped. Being short is not enough, since
// real rows are that too. A row that has every column is data, however many of them are empty.
func (f *filter) looksLikeTitle(row []event.Value) bool {
	const fewestColumns = 3 // with fewer, a note fills a row as well as data does
	if len(f.Columns) < fewestColumns || len(row) >= fewestColumns {
		return false
	}
	first := textOf(row[0])
	switch {
	case bytes.HasPrefix(first, []byte("# ")):
		return true
	case !f.SkipHeader: // a file without a header has no title either
		return false
	case bytes.HasSuffix(first, []byte(":")):
		return true
	}
	alone := len(row) == 1 || !isFilled(row[1])
	return alone && bytes.ContainsRune(first, ' ')
}

// isOtherHeader reports whether a row is the header of a file whose columns have been moved, added or
// removed: it has nothing but their names, or has all of them.
func (f *filter) isOtherHeader(row []event.Value) bool {
	const fewestNames = 2 // one may well be data
	if !f.SkipHeader || len(f.header) < fewestNames || len(row) < fewestNames {
		return false
	}
	mayLack := max(len(f.header)-len(row), 0)
	if mayLack > 0 && !slices.ContainsFunc(f.header, func(name string) bool { return spells(row[0], name) }) {
		return false // without comparing every name with every column
	}
	for _, name := range f.header {
		if !slices.ContainsFunc(row, func(column event.Value) bool { return spells(column, name) }) {
			mayLack--
		}
		if mayLack < 0 {
			return false
		}
	}
	return !f.isHeader(row)
}

// spells reports whether a column is a name, in any letter case.
func spells(column event.Value, name string) bool {
	return bytes.EqualFold(textOf(column), []byte(name))
}

func isFilled(column event.Value) bool { return len(textOf(column)) > 0 }

// textOf returns a column's text without the white space around it.
func textOf(column event.Value) []byte {
	if column.Kind() != event.String {
		return nil
	}
	return bytes.TrimSpace(column.Bytes())
}
