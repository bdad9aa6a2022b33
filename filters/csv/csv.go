// Package csv parses a field that holds one row of separated values.
package csv

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/internal/settings"
	"github.com/pipeline/pipeline/plugins/sdk"
)

type config struct {
	Field                   event.Path        `toml:"field" default:"message" help:"The field that holds the row. An event without it is left alone."`
	Columns                 []event.Path      `toml:"columns" help:"The fields of the first columns. Any others are named by their number, as in column3."`
	RequiredColumns         []string          `toml:"required_columns" help:"Those of columns that must have a value. A row in which one is missing or blank is tagged and not parsed."`
	AllowExtraColumns       bool              `toml:"allow_extra_columns" default:"true" help:"Whether a row may have values beyond the named columns. If not, such a row is tagged and not parsed, and blank extra columns are left out."`
	Separator               string            `toml:"separator" default:"," help:"The text between columns."`
	QuoteChar               string            `toml:"quote_char" default:"\"" help:"The character that quotes a column, and is doubled within it. Empty turns quoting off."`
	Trim                    bool              `toml:"trim" help:"Whether white space around a column is removed. That inside quotes stays."`
	Target                  event.Path        `toml:"target" help:"The object to put the columns in. Default: the event."`
	Convert                 sdk.Table[string] `toml:"convert" enum:"integer,int,float,boolean" help:"Columns to convert, each with its type. Text that is not of the type stays, and the event is tagged."`
	AutogenerateColumnNames bool              `toml:"autogenerate_column_names" default:"true" help:"Whether columns beyond the named ones are kept."`
	SkipEmptyColumns        bool              `toml:"skip_empty_columns" help:"Whether an empty column is left out. Otherwise it is null, or empty text if quoted."`
	SkipHeader              bool              `toml:"skip_header" help:"Whether the header row is dropped. With several columns, so are rows without data, such as blank ones."`
	edit.SuccessSettings
	TagOnFailure []string `toml:"tag_on_failure" default:"_csvparsefailure" help:"The tags of an event whose row is malformed, lacks a required column, has an extra one that is not allowed, holds no data, looks like a title, seems to have another separator, or has a column that cannot be converted."`
}

// Spec describes the csv filter.
func Spec() sdk.Spec[sdk.Filter] {
	return sdk.NewSpec("csv", "Parses a field that holds one row of comma-separated values.", build)
}

type filter struct {
	config
	dialect  edit.Dialect
	success  *edit.Success
	header   []string
	fields   edit.Fields
	types    map[int]string // by column
	required []int          // indexes into Columns
}

const unnamed = "column"

func build(c config) (sdk.Filter, error) {
	success, err := c.Success()
	errs := []error{err}
	f := &filter{config: c, success: success, types: map[int]string{}}
	f.dialect = edit.Dialect{Separator: []byte(c.Separator), Quote: []byte(c.QuoteChar), MaxColumns: max(edit.MaxFields, len(c.Columns))}
	f.dialect.Trims = c.Trim
	if c.Separator == "" || c.Separator == c.QuoteChar {
		errs = append(errs, sdk.Invalid("separator", "cannot be empty or the same as quote_char"))
	}
	if c.Separator == `\t` {
		errs = append(errs, sdk.Invalid("separator", `is a backslash and a t: for a tab, write "\t" in double quotes`))
	}
	if c.SkipHeader && len(c.Columns) == 0 {
		errs = append(errs, sdk.Invalid("skip_header", "needs columns, to recognise the header row"))
	}
	var paths []event.Path
	for _, column := range c.Columns {
		paths = append(paths, c.Target.Child(column.Keys()...))
		f.header = append(f.header, column.String())
	}
	f.fields = edit.NewFields(paths)
	for _, entry := range c.Convert {
		column := f.columnOf(entry.Key)
		f.types[column] = entry.Value
		if column >= len(c.Columns) && !c.AllowExtraColumns {
			errs = append(errs, sdk.Invalid("convert."+entry.Key, "is an extra column, and allow_extra_columns is false; name it in columns"))
		}
		if column < 0 {
			errs = append(errs, sdk.Invalid("convert."+entry.Key, "there is no such column; %s",
				settings.Suggest(entry.Key, append(slices.Clip(f.header), unnamed+strconv.Itoa(len(paths)+1)))))
		}
	}
	errs = append(errs, f.buildRules())
	return edit.Func(f.apply), errors.Join(errs...)
}

// columnOf returns the index of the column with a name, or -1.
func (f *filter) columnOf(name string) int {
	path, _ := event.ParsePath(name)
	if i := edit.IndexOf(f.Columns, path); i >= 0 {
		return i
	}
	if n := unnamedNumber(name); n > len(f.Columns) {
		return n - 1
	}
	return -1
}

// unnamedNumber returns the number in a name such as column3, or 0.
func unnamedNumber(name string) int {
	n, err := strconv.Atoi(strings.TrimPrefix(name, unnamed))
	if err != nil || name != unnamed+strconv.Itoa(n) {
		return 0
	}
	return n
}

func (f *filter) apply(e *event.Event, s *edit.Scratch) {
	switch v := e.Get(f.Field); {
	case v.Kind() <= event.Null:
	case !f.dialect.Cut(v.Bytes(), s):
		e.Fail(func() string { return f.Field.String() + ": " + f.dialect.WhyNotCut(s) }, f.TagOnFailure...)
	case f.SkipHeader && f.isHeader(s.Values) && !f.mayHoldMoreRows(v.Bytes(), s.Values):
		e.Drop()
	case f.SkipHeader && len(f.Columns) > 1 && hasNoData(s.Values):
		e.Drop()
	case f.missingColumn(s.Values) >= 0 || f.extraColumn(s.Values) >= 0:
		e.Fail(func() string { return f.whyRefused(v.Bytes(), s.Values) }, f.TagOnFailure...)
	case f.store(e, v.Bytes(), s):
		f.success.Apply(e, s)
	default:
		e.Fail(func() string { return edit.WhyNotFilled(e, f.Target, f.fields.Paths()...) }, f.TagOnFailure...)
	}
}

// isHeader reports whether a row spells the names of the columns. With two names or more there is no
// mistaking it, so it may have them in any case, and go on to further columns.
func (f *filter) isHeader(row []event.Value) bool {
	if len(f.header) == 1 {
		return len(row) == 1 && string(bytes.TrimSpace(row[0].Bytes())) == f.header[0]
	}
	return len(row) >= len(f.header) && slices.EqualFunc(row[:len(f.header)], f.header, spells)
}

// mayHoldMoreRows reports whether the further columns of a header could be the rest of its file, as when
// lines end in a bare CR and so were never split.
func (f *filter) mayHoldMoreRows(row []byte, columns []event.Value) bool {
	return len(columns) > len(f.Columns) && bytes.ContainsAny(bytes.TrimSpace(row), "\r\n")
}

// hasOtherSeparator reports whether a row that is short would be full with another usual separator.
func (f *filter) hasOtherSeparator(row []byte, columns int) bool {
	return columns < len(f.Columns) && slices.ContainsFunc([]string{",", ";", "\t", "|"}, func(other string) bool {
		return other != f.Separator && len(f.Columns) > 1 && bytes.Count(row, []byte(other)) == len(f.Columns)-1
	})
}

// suspicion says why a well-formed row is unlikely to be a row of the table, or returns "".
func (f *filter) suspicion(row []byte, columns []event.Value) string {
	switch {
	case len(row) == 0: // an empty field is like an absent one
	case hasNoData(columns):
		return "the row has no data"
	case f.isOtherHeader(columns):
		return "the row is a header that differs from columns, so the rows after it may be read wrongly"
	case f.looksLikeTitle(columns):
		return "the row looks like a title or a note"
	case f.hasOtherSeparator(row, len(columns)):
		return "the row has too few columns, and seems to have another separator"
	}
	return ""
}

func (f *filter) store(e *event.Event, row []byte, s *edit.Scratch) bool {
	if !f.AllowExtraColumns { // any that are left are blank
		s.Values = s.Values[:min(len(s.Values), len(f.Columns))]
	}
	if len(s.Values) > len(f.Columns) && !edit.Reserve(e, s.Values...) {
		return false
	}
	suspicion := f.suspicion(row, s.Values)
	suspect := suspicion != ""
	if suspect {
		e.Fail(func() string { return suspicion + ": " + edit.Quote(row) })
	}
	for i, v := range s.Values {
		if f.SkipEmptyColumns && (v.Kind() == event.Null || len(v.Bytes()) == 0) {
			s.Values[i] = event.Value{}
		} else if to := f.types[i]; to != "" && v.Kind() == event.String {
			text := bytes.TrimSpace(v.Bytes())
			if converted := convert(text, to); converted.Exists() {
				s.Values[i] = converted
			} else if len(text) > 0 {
				suspect = true
				e.Fail(func() string {
					return fmt.Sprintf("column %d is %s, which is not of the type %s", i+1, edit.Quote(text), to)
				})
			}
		}
	}
	for len(s.Values) < len(f.Columns) {
		s.Values = append(s.Values, event.Value{})
	}
	stored := f.fields.Set(e, s.Values)
	for i := len(f.Columns); f.AutogenerateColumnNames && i < len(s.Values); i++ {
		s.List = strconv.AppendInt(append(s.List[:0], unnamed...), int64(i+1), 10)
		stored = (!s.Values[i].Exists() || e.SetMember(f.Target, s.List, s.Values[i])) && stored
	}
	// As in mutate, the rest goes on: a config may count on its `remove` when a log has "-" for a number.
	if suspect {
		e.Fail(nil, f.TagOnFailure...)
	}
	return stored
}

// isWhole reports whether a number has no exponent, and no fraction but zeros.
func isWhole(text []byte) bool {
	_, fraction, _ := bytes.Cut(text, []byte("."))
	return !bytes.ContainsAny(text, "eE") && len(bytes.Trim(fraction, "0")) == 0
}

// convert returns Missing for text that is not of the type.
func convert(text []byte, to string) event.Value {
	switch {
	case to == "float":
		return edit.Float(text)
	case (to == "integer" || to == "int") && isWhole(text):
		return edit.Integer(text)
	case to == "boolean" && (bytes.EqualFold(text, []byte("true")) || bytes.EqualFold(text, []byte("false"))):
		return event.Boolean(len(text) == len("true"))
	}
	return event.Value{}
}
