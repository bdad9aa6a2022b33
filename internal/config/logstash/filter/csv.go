package filter

import (
	"bytes"
	"context"
	"log/slog"
	"slices"
	"strconv"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/config/logstash/plugin"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/internal/lang/field"
	"github.com/pipeline/pipeline/plugins/sdk"
)

const (
	csvFailureTag = "_csvparsefailure"
	// csvMaxHeader bounds the row that autodetect_column_names keeps.
	csvMaxHeader = 32 << 10
)

// csvParser is serial only while it is to take its columns from the first row.
type csvParser struct {
	edit.Func
	source, target              field.Ref
	dialect                     edit.Dialect
	converters                  map[string]func(event.Value) event.Value // by column name
	generatesNames, skipsHeader bool
	skipsColumns, skipsRows     bool
	detects                     bool

	names   []string
	columns field.Layout
	clashes []string // describe the columns that others overwrite
	log     *slog.Logger
}

func csvFilter(o *plugin.Options) plugin.Filter {
	p := csvParser{
		source:         o.Field("source", "message"),
		target:         o.Field("target", ""),
		converters:     csvConverters(o),
		generatesNames: o.Bool("autogenerate_column_names", true),
		skipsHeader:    o.Bool("skip_header", false),
		skipsColumns:   o.Bool("skip_empty_columns", false),
		skipsRows:      o.Bool("skip_empty_rows", false),
	}
	names := o.Strings("columns")
	p.detects = o.Bool("autodetect_column_names", false) && len(names) == 0
	o.Check("columns", p.setColumns(names))
	for _, clash := range p.clashes {
		o.Note("columns", "%s, as in Logstash: give each column its own name", clash)
	}
	separator, quote := o.String("separator", ","), o.String("quote_char", `"`)
	if quote == `\x00` {
		quote = "\x00"
	}
	if separator == "" || separator == quote {
		o.Fail("separator", "cannot be empty or the same as quote_char")
	}
	if separator == `\t` {
		o.Note("separator", "is a backslash and a t, as in Logstash: for a tab, type one between the quotes")
	}
	p.dialect = edit.Dialect{Separator: []byte(separator), Quote: []byte(quote), MaxColumns: max(edit.MaxFields, len(names)), Exact: true}
	return plugin.Filter{Build: func(success *plugin.Success) (sdk.Filter, error) {
		built := p
		built.Func = thenSuccess(built.apply, success)
		return &built, nil
	}}
}

// Open implements sdk.Opener.
func (p *csvParser) Open(_ context.Context, env sdk.Env) error {
	p.log = env.Log
	return nil
}

// Serial implements sdk.SerialFilter.
func (p *csvParser) Serial() bool { return p.detects }

// Assets implements sdk.AssetHolder.
func (p *csvParser) Assets() []sdk.Asset {
	if !p.detects {
		return nil
	}
	const columnSize = 256
	return []sdk.Asset{{Size: 4*csvMaxHeader + edit.MaxFields*columnSize}}
}

func (p *csvParser) setColumns(names []string) error {
	var refs []field.Ref
	var paths []event.Path
	for _, name := range names {
		ref, err := field.Parse(name)
		if err != nil {
			return err
		}
		refs = append(refs, p.target.Child(ref.Path().Keys()...))
		paths = append(paths, ref.Path())
	}
	p.names = names
	p.columns = field.NewLayout(refs)
	p.clashes = edit.ColumnClashes(paths)
	return nil
}

func csvColumnName(i int) string { return "column" + strconv.Itoa(i+1) }

func (p *csvParser) apply(e *event.Event, s *edit.Scratch) bool {
	v := p.source.Get(e)
	if !field.Truthy(v) {
		return false
	}
	text := v.Bytes()
	switch {
	case len(text) == 0 && p.skipsRows:
		e.Tag("_csvskippedemptyfield")
	case len(text) == 0 || v.Kind() != event.String:
		e.Fail(func() string { return p.source.String() + " is " + edit.Describe(v) + ", not a row" }, csvFailureTag)
	case !p.dialect.Cut(p.firstRow(text), s):
		e.Fail(func() string { return p.source.String() + ": " + p.dialect.WhyNotCut(s) }, csvFailureTag)
	case p.detects && len(p.names) == 0:
		p.detect(e, len(text), s.Values)
	case p.skipsHeader && p.isHeader(s.Values):
		e.Drop()
	case p.store(e, s):
		return true
	default:
		fail(e, func() string { return edit.WhyNotFilled(e, p.target.Path()) }, csvFailureTag)
	}
	return false
}

// firstRow returns text up to the first line break outside quotes.
func (p *csvParser) firstRow(text []byte) []byte {
	if bytes.IndexByte(text, '\n') < 0 {
		return text
	}
	length, quotes := 0, 0
	for line := range bytes.Lines(text) {
		length += len(line)
		if len(p.dialect.Quote) > 0 {
			quotes += bytes.Count(line, p.dialect.Quote)
		}
		if quotes%2 == 0 {
			break
		}
	}
	return text[:length]
}

// detect takes the names of the columns from a row, and drops its event.
func (p *csvParser) detect(e *event.Event, size int, row []event.Value) {
	var names []string
	for i, column := range row {
		if column.Kind() == event.Null {
			names = append(names, csvColumnName(i))
		} else {
			names = append(names, column.String())
		}
	}
	if size > csvMaxHeader || p.setColumns(names) != nil {
		e.Fail(func() string { return "the header row is too long, or has a name that no field can have" }, csvFailureTag)
		return
	}
	if len(p.clashes) > 0 {
		p.log.Warn("the header row repeats a name, and as in Logstash only its last column is kept; rename one, or set columns",
			"example", p.clashes[0], "lost_columns", len(p.clashes))
	}
	e.Drop()
}

func (p *csvParser) isHeader(row []event.Value) bool {
	return len(row) > 0 && slices.EqualFunc(row, p.names, func(column event.Value, name string) bool {
		return string(column.Bytes()) == name || column.Kind() == event.Null && p.detects
	})
}

func (p *csvParser) store(e *event.Event, s *edit.Scratch) bool {
	if len(s.Values) > len(p.names) && !edit.Reserve(e, s.Values...) {
		return false
	}
	for i, v := range s.Values {
		switch {
		case p.skipsColumns && (v.Kind() == event.Null || len(v.Bytes()) == 0):
			s.Values[i] = event.Value{}
		case len(p.converters) > 0 && v.Kind() == event.String:
			s.Values[i] = p.convert(i, v)
		}
	}
	for len(s.Values) < len(p.names) {
		s.Values = append(s.Values, event.Value{})
	}
	stored := p.columns.Set(e, s.Values)
	for i := len(p.names); p.generatesNames && stored && i < len(s.Values); i++ {
		s.List = strconv.AppendInt(append(s.List[:0], "column"...), int64(i+1), 10)
		stored = !s.Values[i].Exists() || e.SetMember(p.target.Path(), s.List, s.Values[i])
	}
	return stored
}

func (p *csvParser) convert(column int, v event.Value) event.Value {
	var name string
	if column < len(p.names) {
		name = p.names[column]
	} else {
		name = csvColumnName(column)
	}
	if convert := p.converters[name]; convert != nil {
		if converted := convert(v); converted.Exists() {
			return converted
		}
	}
	return v
}
