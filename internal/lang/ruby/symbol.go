package ruby

import "strings"

func (m *machine) symbol(name string) symbol {
	m.charge(slotSize + len(name))
	return symbol(strings.Clone(name))
}

func (m *machine) inspectSymbol(s symbol) value {
	const operators = " + - * / % ** == === != =~ ! < <= > >= <=> << >> & | ^ ~ [] []= +@ -@ "
	name := string(s)
	m.scanRunes(len(name))
	word := strings.TrimLeft(name, "@$")
	if strings.HasSuffix(word, "?") || strings.HasSuffix(word, "!") || strings.HasSuffix(word, "=") {
		word = word[:len(word)-1]
	}
	isOther := func(r rune) bool { return r < 0x80 && !isLetter(byte(r)) && !isDigit(byte(r)) }
	isOperator := !strings.Contains(name, " ") && strings.Contains(operators, " "+name+" ")
	if isOperator || word != "" && !isDigit(word[0]) && !strings.ContainsFunc(word, isOther) {
		return m.str(":" + name)
	}
	return m.str(":" + m.inspectString(&str{s: name}).s)
}

func (l *library) addSymbol() {
	defs := []def[symbol]{
		{"to_s name", 0, 0, reads, func(m *machine, s symbol, _ call) value { return m.shared(string(s), utf8Encoding) }},
		{"to_sym", 0, 0, reads, itself[symbol]},
		{"inspect", 0, 0, reads, func(m *machine, s symbol, _ call) value { return m.inspectSymbol(s) }},
		{"==", 1, 1, reads, func(m *machine, s symbol, c call) value { return m.equal(s, c.args[0]) }},
		{"<=>", 1, 1, reads, func(m *machine, s symbol, c call) value {
			other, ok := c.args[0].(symbol)
			m.scan(len(s))
			return orNil(strings.Compare(string(s), string(other)), ok)
		}},
		{"to_proc", 0, 0, reflects, func(m *machine, s symbol, _ call) value {
			return m.nativeProc(func(m *machine, args []value) value {
				m.checkArity(len(args), 1, many)
				return m.call(args[0], string(s), call{args: args[1:]})
			}, s)
		}},
	}
	for name := range strings.FieldsSeq("length size [] empty? start_with? end_with? =~ match match?") {
		defs = append(defs, def[symbol]{name, 0, many, reads, func(m *machine, s symbol, c call) value {
			return m.call(m.shared(string(s), utf8Encoding), name, c)
		}})
	}
	for name := range strings.FieldsSeq("upcase downcase capitalize") {
		defs = append(defs, def[symbol]{name, 0, 0, reads, func(m *machine, s symbol, _ call) value {
			return m.symbol(m.text(m.send(m.shared(string(s), utf8Encoding), name)))
		}})
	}
	define(l, l.core[coreSymbol], defs)
}
