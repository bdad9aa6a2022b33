package ruby

import (
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
)

// directive is one % of a format.
type directive struct {
	flags            string
	width, precision int // precision is -1 if none is given
	verb             byte
	argument         value
	hasArgument      bool
}

func (d *directive) has(flag byte) bool { return strings.IndexByte(d.flags, flag) >= 0 }

// formatter is sprintf at work.
type formatter struct {
	*machine
	rest string
	args []value
	used int
}

func (m *machine) format(template string, args []value) *str {
	f, b := formatter{machine: m, rest: template, args: args}, m.builder()
	for {
		text, rest, more := strings.Cut(f.rest, "%")
		b.add(text)
		if !more {
			return b.str()
		}
		m.step(4)
		f.rest = rest
		d := f.directive()
		if d.verb == '%' {
			b.addByte('%')
			continue
		}
		if !d.hasArgument {
			d.argument = f.next()
		}
		f.write(b, &d)
	}
}

func (f *formatter) argumentAt(i int) value {
	if i < 0 || i >= len(f.args) {
		f.raise("ArgumentError", "too few arguments")
	}
	return f.args[i]
}

func (f *formatter) next() value {
	f.used++
	return f.argumentAt(f.used - 1)
}

// number reads a width or a precision.
func (f *formatter) number() int {
	if rest, ok := strings.CutPrefix(f.rest, "*"); ok {
		f.rest = rest
		return f.position(f.next())
	}
	n := 0
	for ; f.rest != "" && isDigit(f.rest[0]); f.rest = f.rest[1:] {
		n = min(10*n+int(f.rest[0]-'0'), farthest)
	}
	return n
}

func (f *formatter) named(closer string) value {
	name, rest, _ := strings.Cut(f.rest[1:], closer)
	f.rest = rest
	v, found := as[*hash](f.machine, f.argumentAt(0), "Hash").lookup(f.machine, symbol(name))
	if !found {
		f.raise("KeyError", "key<%s> not found", name)
	}
	return v
}

func (f *formatter) directive() directive {
	d := directive{precision: -1}
	for f.rest != "" {
		f.step(1)
		switch c := f.rest[0]; {
		case strings.IndexByte("-+ 0#", c) >= 0:
			if !d.has(c) {
				d.flags += string(c)
			}
			f.rest = f.rest[1:]
		case isDigit(c) || c == '*':
			n := f.number()
			if rest, picks := strings.CutPrefix(f.rest, "$"); picks {
				f.rest = rest
				d.argument, d.hasArgument = f.argumentAt(n-1), true
			} else {
				d.width = n
			}
		case c == '.':
			f.rest = f.rest[1:]
			d.precision = f.number()
		case c == '<':
			d.argument, d.hasArgument = f.named(">"), true
		case c == '{':
			d.argument, d.hasArgument = f.named("}"), true
			d.verb = 's'
			return d
		default:
			d.verb = c
			f.rest = f.rest[1:]
			return d
		}
	}
	f.raise("ArgumentError", "incomplete format specifier; use %%%% (double %%) instead")
	return d
}

func (f *formatter) write(b *builder, d *directive) {
	var prefix, body string
	filler := " "
	switch d.verb {
	case 's', 'p', 'c':
		body = f.formatText(d)
	case 'd', 'i', 'u', 'x', 'X', 'o', 'b', 'B':
		prefix, body, filler = f.formatWhole(d)
	case 'f', 'e', 'E', 'g', 'G':
		prefix, body, filler = f.formatReal(d)
	default:
		f.raise("ArgumentError", "malformed format string - %%%c", d.verb)
	}
	missing := max(d.width, -d.width) - len(prefix) - (&str{s: body}).length(f.machine)
	switch {
	case d.has('-') || d.width < 0:
		b.add(prefix, body)
		b.repeat(" ", missing)
	case d.has('0') && filler != " ":
		b.add(prefix)
		b.repeat(filler, missing)
		b.add(body)
	default:
		b.repeat(" ", missing)
		b.add(prefix, body)
	}
}

func (f *formatter) formatText(d *directive) string {
	var text string
	switch n, isCode := d.argument.(int); {
	case d.verb == 'p':
		text = f.inspect(d.argument)
	case d.verb == 'c' && isCode:
		return string(rune(n))
	default:
		text = f.toS(d.argument)
	}
	if d.verb == 'c' {
		d.precision = 1
	}
	if d.precision >= 0 {
		return text[:(&str{s: text}).offset(f.machine, d.precision)]
	}
	return text
}

func (d *directive) sign(negative bool) string {
	switch {
	case negative:
		return "-"
	case d.has('+'):
		return "+"
	case d.has(' '):
		return " "
	}
	return ""
}

func (f *formatter) formatWhole(d *directive) (prefix, body, filler string) {
	if is[float64](d.argument) {
		d.argument = f.round(d.argument, 0, down)
	}
	n := f.big(f.strictInteger(call{args: []value{d.argument}}))
	base, marker := 10, ""
	if i := strings.IndexByte("xob", d.verb|0x20); i >= 0 {
		base, marker = [...]int{16, 8, 2}[i], [...]string{"0x", "0", "0b"}[i]
	}
	if !d.has('#') || n.Sign() == 0 {
		marker = ""
	}
	prefix = d.sign(n.Sign() < 0) + marker
	body = strings.TrimPrefix(n.Text(base), "-")
	filler = "0"
	if n.Sign() < 0 && base != 10 && d.sign(false) == "" {
		// Without a sign, Ruby shows the two's complement, whose first digit repeats without end.
		filler = strconv.FormatInt(int64(base-1), base)
		modulus := new(big.Int).Exp(big.NewInt(int64(base)), big.NewInt(int64(len(body)+1)), nil)
		prefix, body = marker+"..", filler+strings.TrimLeft(modulus.Add(modulus, n).Text(base), filler)
	}
	if missing := d.precision - len(body); missing > 0 {
		f.charge(missing)
		body = strings.Repeat(filler, missing) + body
	}
	if d.precision >= 0 {
		filler = " "
	}
	if d.verb == 'X' || d.verb == 'B' {
		return strings.ToUpper(prefix), strings.ToUpper(body), strings.ToUpper(filler)
	}
	return prefix, body, filler
}

func (f *formatter) formatReal(d *directive) (prefix, body, filler string) {
	const mostDigits = 1000
	x, precision := f.strictFloat(d.argument), min(d.precision, mostDigits)
	if precision < 0 {
		precision = 6
	}
	prefix, x = d.sign(math.Signbit(x) && !math.IsNaN(x)), math.Abs(x)
	f.step(precision)
	switch {
	case math.IsInf(x, 0) || math.IsNaN(x):
		return prefix, formatFloat(x)[:3], " "
	case d.verb == 'f':
		// Ties are judged by the digits that the float prints.
		return prefix, f.rational(f.round(x, precision, halfEven)).FloatString(precision), "0"
	}
	return prefix, fmt.Sprintf("%.*"+string(d.verb), precision, x), "0"
}
