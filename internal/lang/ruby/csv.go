package ruby

import (
	"strings"
)

// csvReader reads rows. Go's reader cannot tell an empty column from "", which Ruby does.
type csvReader struct {
	*machine
	rest             string
	separator, quote string
	liberal          bool
	row              int
}

func (m *machine) csvDialect(o options) (separator, quote string) {
	separator, quote = o.text(m, "col_sep", ","), o.text(m, "quote_char", `"`)
	if separator == "" || quote == "" {
		m.raise("ArgumentError", ":col_sep and :quote_char must not be empty")
	}
	return separator, quote
}

func (r *csvReader) fail(problem string) {
	r.raise("CSV::MalformedCSVError", "%s in line %d.", problem, r.row)
}

func (r *csvReader) skip(prefix string) (found bool) {
	r.rest, found = strings.CutPrefix(r.rest, prefix)
	return found
}

func (r *csvReader) atEndOfRow() bool {
	return r.rest == "" || r.skip("\r\n") || r.skip("\n") || r.skip("\r")
}

func (r *csvReader) nextRow() *array {
	r.row++
	columns := r.array()
	if r.atEndOfRow() {
		return columns
	}
	for {
		columns.push(r.machine, r.column())
		if r.atEndOfRow() {
			return columns
		}
		r.skip(r.separator)
	}
}

// plain reads up to the end of the column.
func (r *csvReader) plain() string {
	end := 0
	for end < len(r.rest) && r.rest[end] != '\n' && r.rest[end] != '\r' && !strings.HasPrefix(r.rest[end:], r.separator) {
		end++
	}
	r.scanRunes(end * (1 + len(r.separator)/64))
	text := r.rest[:end]
	r.rest = r.rest[end:]
	return text
}

func (r *csvReader) column() value {
	start := r.rest
	if !r.skip(r.quote) {
		text := r.plain()
		if !r.liberal && strings.Contains(text, r.quote) {
			r.fail("Illegal quoting")
		}
		return orNil(r.shared(text, utf8Encoding), text != "")
	}
	b := r.builder()
	for {
		r.step(1)
		text, rest, closed := strings.Cut(r.rest, r.quote)
		if !closed {
			r.fail("Unclosed quoted field")
		}
		b.add(text)
		r.rest = rest
		if !r.skip(r.quote) {
			break
		}
		b.add(r.quote)
	}
	if r.plain() == "" {
		return b.str()
	}
	if !r.liberal {
		r.fail("Any value after quoted field isn't allowed")
	}
	return r.shared(start[:len(start)-len(r.rest)], utf8Encoding)
}

// convertColumn applies converters such as :numeric.
func (m *machine) convertColumn(column, converters value) value {
	for _, converter := range m.toArray(converters).items {
		s, ok := column.(*str)
		if !ok {
			break
		}
		if block, ok := converter.(*proc); ok {
			column = m.yield(block, s)
			continue
		}
		name := m.name(converter)
		integer, isInteger := m.parseInteger(s.s, 0)
		f, isFloat := m.parseFloat(s.s)
		switch numeric := name == "numeric" || name == "all"; {
		case name == "downcase":
			column = m.send(s, "downcase")
		case name == "symbol":
			words := m.send(m.send(m.send(s, "downcase"), "delete", literal("^a-z0-9_ ")), "split")
			column = m.symbol(m.text(m.send(words, "join", literal("_"))))
		case isInteger && (numeric || name == "integer"):
			column = integer
		case isFloat && (numeric || name == "float"):
			column = f
		}
	}
	return column
}

// readCSV yields each row, or returns most of them.
func (m *machine) readCSV(text string, c call, most int) *array {
	_, o := c.options()
	r := csvReader{machine: m, rest: text, liberal: truthy(o.get(m, "liberal_parsing"))}
	r.separator, r.quote = m.csvDialect(o)
	converted := func(row *array, option symbol) *array {
		converters := o.get(m, option)
		if converters == nil {
			return row
		}
		return mapped(m, row.items, func(column value) value { return m.convertColumn(column, converters) })
	}
	headers, _ := o.get(m, "headers").(*array)
	if headers == nil && truthy(o.get(m, "headers")) {
		headers = converted(r.nextRow(), "header_converters")
	}
	rows := m.array()
	for r.rest != "" && len(rows.items) < most {
		columns := converted(r.nextRow(), "converters")
		if len(columns.items) == 0 && truthy(o.get(m, "skip_blanks")) {
			continue
		}
		var row value = columns
		if headers != nil {
			row = m.newCSVRow(headers, columns)
		}
		if c.block != nil {
			m.yield(c.block, row)
		} else {
			rows.push(m, row)
		}
	}
	return rows
}

// csvRow is a CSV::Row.
type csvRow struct {
	header
	headers, fields *array
}

func (*csvRow) className() string { return "CSV::Row" }

func (r *csvRow) measure(t *meter) {
	t.add(r.headers)
	t.add(r.fields)
}

func (m *machine) newCSVRow(headers, fields *array) *csvRow {
	m.charge(objectSize)
	return &csvRow{headers: headers, fields: fields}
}

func (r *csvRow) toHash(m *machine) value {
	return m.toHash(m.zip(r.headers, call{args: []value{r.fields}}), call{})
}

func (m *machine) csvLine(row value, c call) value {
	_, o := c.options()
	columnSeparator, quote := m.csvDialect(o)
	b := m.builder()
	for i, column := range m.list(row) {
		b.add(separator(i, "", columnSeparator))
		text := m.toS(column)
		m.scanRunes(len(text))
		needsQuotes := text == "" && column != nil || strings.ContainsAny(text, "\r\n") ||
			strings.Contains(text, columnSeparator) || strings.Contains(text, quote)
		if !needsQuotes && !truthy(o.get(m, "force_quotes")) {
			b.add(text)
			continue
		}
		for part := range strings.SplitSeq(text, quote) {
			b.add(quote, part, quote)
		}
	}
	b.add(o.text(m, "row_sep", "\n"))
	return b.str()
}

func (l *library) addCSV() {
	l.functions("CSV", []def[value]{
		{"parse", 1, 2, reads, func(m *machine, _ value, c call) value { return m.readCSV(m.contents(c.args[0]), c, many) }},
		{"parse_line", 1, 2, reads, func(m *machine, _ value, c call) value { return m.readCSV(m.text(c.args[0]), c, 1).at(0) }},
		{"read readlines", 1, 2, readsFiles, func(m *machine, _ value, c call) value { return m.readCSV(m.readFile(c.args[0]), c, many) }},
		{"foreach", 1, 3, yields | readsFiles, func(m *machine, _ value, c call) value { return m.readCSV(m.readFile(c.args[0]), c, many) }},
		{"generate_line", 1, 2, reads, func(m *machine, _ value, c call) value { return m.csvLine(c.args[0], c) }},
	})
	define(l, l.core[coreString], []def[*str]{
		{"parse_csv", 0, 1, reads, func(m *machine, s *str, c call) value { return m.readCSV(s.s, c, 1).at(0) }},
	})
	define(l, l.core[coreArray], []def[value]{{"to_csv", 0, 1, reads, (*machine).csvLine}})
	define(l, l.class("CSV::Row", l.object, l.classes["Enumerable"]), []def[*csvRow]{
		{"[] field fetch", 1, 1, reads, func(m *machine, r *csvRow, c call) value {
			i, ok := c.args[0].(int)
			if !ok {
				i, ok = m.findIndex(r.headers, c).(int)
			}
			return orNil(r.fields.at(i), ok)
		}},
		{"headers", 0, 0, reads, func(m *machine, r *csvRow, _ call) value { return m.copyOf(r.headers.items) }},
		{"fields", 0, 0, reads, func(m *machine, r *csvRow, _ call) value { return m.copyOf(r.fields.items) }},
		{"to_h to_hash", 0, 0, reads, func(m *machine, r *csvRow, _ call) value { return r.toHash(m) }},
		{"each", 0, 0, yields, func(m *machine, r *csvRow, c call) value { return m.call(r.toHash(m), "each", c) }},
		{"key? has_key? header?", 1, 1, reads, func(m *machine, r *csvRow, c call) value { return m.findIndex(r.headers, c) != nil }},
	})
}
