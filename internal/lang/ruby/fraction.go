package ruby

import (
	"math/big"
	"strconv"
	"strings"
)

// fraction is a Rational or a BigDecimal. It never changes.
type fraction struct {
	*big.Rat
	decimal bool
}

func (f *fraction) className() string {
	if f.decimal {
		return "BigDecimal"
	}
	return "Rational"
}

func (m *machine) chargeFraction(r *big.Rat) { m.chargeBits(r.Num().BitLen() + r.Denom().BitLen()) }

func (m *machine) newFraction(r *big.Rat, decimal bool) *fraction {
	m.chargeFraction(r)
	m.charge(2 * objectSize)
	return &fraction{r, decimal}
}

func (m *machine) fractionArithmetic(operator byte, x, y *big.Rat, decimal bool) value {
	const quotientDigits = 18
	result := new(big.Rat)
	switch {
	case operator == '+':
		result.Add(x, y)
	case operator == '-':
		result.Sub(x, y)
	case operator == '*':
		result.Mul(x, y)
	case y.Sign() == 0:
		m.raise("ZeroDivisionError", "divided by 0")
	case operator == '%':
		result.SetInt(roundToInteger(result.Quo(x, y), down))
		result.Sub(x, result.Mul(result, y))
	default:
		result.Quo(x, y)
	}
	if _, exact := result.FloatPrec(); decimal && !exact {
		return m.round(m.newFraction(result, true), quotientDigits, halfUp)
	}
	return m.newFraction(result, decimal)
}

// parseFraction reads the number that text begins with, exactly. It reports whether that is all of it.
func (m *machine) parseFraction(text string) (r *big.Rat, whole bool) {
	m.scanRunes(len(text))
	text = strings.Trim(text, spaces)
	number := strings.ToLower(strings.ReplaceAll(text[:decimalLength(text)], "_", ""))
	_, written, _ := strings.Cut(number, "e")
	exponent, _ := strconv.ParseInt(written, 10, 32)
	m.chargeBits(4 * (len(number) + int(max(exponent, -exponent))))
	r, ok := new(big.Rat).SetString(number)
	if !ok {
		return new(big.Rat), false
	}
	return r, decimalLength(text) == len(text)
}

// toRational is what to_r and Rational() make of a number or a string.
func (m *machine) toRational(v value) *fraction {
	switch v := v.(type) {
	case *str:
		numerator, denominator, divided := strings.Cut(v.s, "/")
		r, _ := m.parseFraction(numerator)
		if divided {
			by, _ := m.parseFraction(denominator)
			return m.fractionArithmetic('/', r, by, false).(*fraction)
		}
		return m.newFraction(r, false)
	case float64:
		return m.newFraction(m.rational(v).SetFloat64(v), false)
	}
	return m.newFraction(m.rational(v), false)
}

func (m *machine) toDecimal(v value, strict bool) value {
	s, ok := v.(*str)
	if !ok {
		return m.fractionArithmetic('*', m.rational(v), big.NewRat(1, 1), true)
	}
	r, whole := m.parseFraction(s.s)
	if strict && !whole {
		m.raise("ArgumentError", "invalid value for BigDecimal(): %s", m.inspect(s))
	}
	return m.newFraction(r, true)
}

// plainDecimal spells a BigDecimal without an exponent.
func (m *machine) plainDecimal(f *fraction) string {
	m.chargeFraction(f.Rat)
	digits, _ := f.FloatPrec()
	return f.FloatString(max(digits, 1))
}

// scientificDecimal spells 12.5 as 0.125e2.
func (m *machine) scientificDecimal(f *fraction) string {
	plain := m.plainDecimal(f)
	if f.Sign() == 0 {
		return plain
	}
	sign := plain[:signLength(plain)]
	whole, part, _ := strings.Cut(plain[len(sign):], ".")
	digits := strings.TrimLeft(whole+part, "0")
	return sign + "0." + strings.TrimRight(digits, "0") + "e" + strconv.Itoa(len(digits)-len(part))
}

func (l *library) addFractions() {
	numeric := l.classes["Numeric"]
	define(l, l.class("Rational", numeric), []def[*fraction]{
		{"numerator", 0, 0, reads, func(m *machine, f *fraction, _ call) value { return m.integer(f.Num()) }},
		{"denominator", 0, 0, reads, func(m *machine, f *fraction, _ call) value { return m.integer(f.Denom()) }},
		{"to_s", 0, 0, reads, func(m *machine, f *fraction, _ call) value { return m.str(m.rational(f).String()) }},
		{"inspect", 0, 0, reads, func(m *machine, f *fraction, _ call) value { return m.str("(" + m.rational(f).String() + ")") }},
	})
	define(l, l.class("BigDecimal", numeric), []def[*fraction]{
		{"nan?", 0, 0, reads, func(*machine, *fraction, call) value { return false }},
		{"to_s inspect", 0, 1, reads, func(m *machine, f *fraction, c call) value {
			if c.has(0) && strings.Contains(m.toS(c.args[0]), "F") {
				return m.str(m.plainDecimal(f))
			}
			return m.str(m.scientificDecimal(f))
		}},
	})
	for _, c := range []*class{numeric, l.core[coreString]} {
		define(l, c, []def[value]{
			{"to_r", 0, 0, reads, func(m *machine, v value, _ call) value { return m.toRational(v) }},
			{"to_d", 0, 0, reads, func(m *machine, v value, _ call) value { return m.toDecimal(v, false) }},
		})
	}
	l.functions("Kernel", []def[value]{
		{"BigDecimal", 1, 2, reads, func(m *machine, _ value, c call) value { return m.toDecimal(c.args[0], true) }},
		{"Rational", 1, 2, reads, func(m *machine, _ value, c call) value {
			return m.arithmetic('/', m.toRational(c.args[0]), m.toRational(c.or(1, 1)))
		}},
	})
}
