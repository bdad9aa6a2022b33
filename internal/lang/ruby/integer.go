package ruby

import (
	"math"
	"math/big"
	"math/bits"
	"slices"
	"strconv"
	"strings"
)

// maxBits bounds an integer, which keeps each operation on it to a millisecond or so.
const maxBits = 1 << 16

// chargeBits pays for an operation on an integer of n bits, which takes quadratic time.
func (m *machine) chargeBits(n int) {
	if n > maxBits {
		m.exceed("an integer may have at most %d bits", maxBits)
	}
	words := n / 64
	m.step(4 + words*words/32)
	m.charge(words * 8)
}

// integer returns n as an int if it fits.
func (m *machine) integer(n *big.Int) value {
	if n.IsInt64() {
		return int(n.Int64())
	}
	m.chargeBits(n.BitLen())
	m.charge(objectSize)
	return n
}

// big returns an argument that must be an integer. The caller must not change it.
func (m *machine) big(v value) *big.Int {
	if n, ok := v.(int); ok {
		return big.NewInt(int64(n))
	}
	n := as[*big.Int](m, v, "Integer")
	m.chargeBits(n.BitLen())
	return n
}

// integerOperator returns the operator of a name for two ints, or nil.
func integerOperator(name string) func(m *machine, x, y int) value {
	switch name {
	case "+", "-", "*", "/", "%":
		return func(m *machine, x, y int) value {
			if result, fits := smallArithmetic(name[0], x, y); fits {
				return result
			}
			return m.integerArithmetic(name[0], x, y)
		}
	case "==":
		return func(_ *machine, x, y int) value { return x == y }
	case "!=":
		return func(_ *machine, x, y int) value { return x != y }
	case "<":
		return func(_ *machine, x, y int) value { return x < y }
	case "<=":
		return func(_ *machine, x, y int) value { return x <= y }
	case ">":
		return func(_ *machine, x, y int) value { return x > y }
	case ">=":
		return func(_ *machine, x, y int) value { return x >= y }
	}
	return nil
}

// smallArithmetic reports false for what it leaves to big integers. Division rounds down.
func smallArithmetic(operator byte, x, y int) (result int, fits bool) {
	switch operator {
	case '+':
		return x + y, (x+y > x) == (y > 0)
	case '-':
		return x - y, (x-y < x) == (y > 0)
	case '*':
		return x * y, bits.Len(uint(max(x, -x)))+bits.Len(uint(max(y, -y))) < 63
	}
	if y <= 0 {
		return 0, false
	}
	quotient, remainder := x/y, x%y
	if remainder < 0 {
		quotient--
		remainder += y
	}
	if operator == '/' {
		return quotient, true
	}
	return remainder, true
}

func (m *machine) integerArithmetic(operator byte, a, b value) value {
	if is[int](a) && is[int](b) {
		if result, fits := smallArithmetic(operator, a.(int), b.(int)); fits {
			return result
		}
	}
	x, y, result := m.big(a), m.big(b), new(big.Int)
	switch operator {
	case '+':
		return m.integer(result.Add(x, y))
	case '-':
		return m.integer(result.Sub(x, y))
	case '*':
		return m.integer(result.Mul(x, y))
	}
	if y.Sign() == 0 {
		m.raise("ZeroDivisionError", "divided by 0")
	}
	quotient, remainder := result.QuoRem(x, y, new(big.Int))
	if remainder.Sign()*y.Sign() < 0 {
		quotient.Sub(quotient, big.NewInt(1))
		remainder.Add(remainder, y)
	}
	if operator == '/' {
		return m.integer(quotient)
	}
	return m.integer(remainder)
}

func bitwise(small func(x, y int) int, large func(z, x, y *big.Int) *big.Int) func(*machine, value, call) value {
	return func(m *machine, v value, c call) value {
		if is[int](v) && is[int](c.args[0]) {
			return small(v.(int), c.args[0].(int))
		}
		return m.integer(large(new(big.Int), m.big(v), m.big(c.args[0])))
	}
}

// shift is v << n.
func (m *machine) shift(v value, n int) value {
	x, small := v.(int)
	switch {
	case small && n <= 0:
		return x >> -n
	case small && n < 63 && x<<n>>n == x:
		return x << n
	case n <= 0:
		return m.integer(new(big.Int).Rsh(m.big(v), uint(-n)))
	}
	m.chargeBits(n)
	return m.integer(new(big.Int).Lsh(m.big(v), uint(n)))
}

func (m *machine) radix(v value) int {
	base := m.int(v)
	if base < 2 || base > 36 {
		m.raise("ArgumentError", "invalid radix %d", base)
	}
	return base
}

func (m *machine) formatInteger(v value, base int) string {
	if n, ok := v.(int); ok {
		return strconv.FormatInt(int64(n), base)
	}
	return m.big(v).Text(base)
}

func digitValue(c byte) int {
	switch {
	case isDigit(c):
		return int(c - '0')
	case isLetter(c) && c != '_':
		return int(c|0x20-'a') + 10
	}
	return math.MaxInt
}

// digitsLength returns the length of the digits that text begins with, and of single underscores among them.
func digitsLength(text string, base int) (n int) {
	for n < len(text) {
		joins := text[n] == '_' && n > 0 && n+1 < len(text) && digitValue(text[n+1]) < base
		if !joins && digitValue(text[n]) >= base {
			break
		}
		n++
	}
	return n
}

func signLength(text string) int {
	if strings.HasPrefix(text, "-") || strings.HasPrefix(text, "+") {
		return 1
	}
	return 0
}

// parseInteger reads the integer that text begins with, and reports whether that is all of it. With a base
// of 0, a prefix such as 0x decides.
func (m *machine) parseInteger(text string, base int) (n value, whole bool) {
	m.scan(len(text))
	text = strings.Trim(text, spaces)
	sign, text := text[:signLength(text)], text[signLength(text):]
	if len(text) > 2 && text[0] == '0' {
		if i := strings.IndexByte("bodx", text[1]|0x20); i >= 0 && (base == 0 || base == int("\x02\x08\x0a\x10"[i])) {
			base, text = int("\x02\x08\x0a\x10"[i]), text[2:]
		}
	}
	if base == 0 && strings.HasPrefix(text, "0") {
		base = 8
	} else if base == 0 {
		base = 10
	}
	length := digitsLength(text, base)
	if length == 0 {
		return 0, false
	}
	m.scanRunes(length)
	digits := sign + strings.ReplaceAll(text[:length], "_", "")
	if small, err := strconv.ParseInt(digits, base, 64); err == nil {
		return int(small), length == len(text)
	}
	m.chargeBits(length * (bits.Len(uint(base)) - 1))
	large, _ := new(big.Int).SetString(digits, base)
	return m.integer(large), length == len(text)
}

// strictInteger is Integer().
func (m *machine) strictInteger(c call) value {
	switch v := c.args[0].(type) {
	case *str:
		base := 0
		if c.has(1) {
			base = m.radix(c.args[1])
		}
		n, whole := m.parseInteger(v.s, base)
		if !whole {
			m.raise("ArgumentError", "invalid value for Integer(): %s", m.inspect(v))
		}
		return n
	case int, *big.Int, float64, *fraction, *instant, *timestamp:
		return m.send(v, "to_i")
	}
	m.raise("TypeError", "can't convert %s into Integer", m.typeName(c.args[0]))
	return nil
}

func (m *machine) gcd(a, b value) value {
	return m.integer(new(big.Int).GCD(nil, nil, m.big(a), m.big(b)))
}

func (m *machine) bit(v value, i int) int { return int(m.big(v).Bit(max(i, 0))) }

func (l *library) addInteger() {
	l.setConstant("Fixnum", l.core[coreInteger])
	define(l, l.core[coreInteger], []def[value]{
		{"to_s inspect", 0, 1, reads, func(m *machine, v value, c call) value { return m.str(m.formatInteger(v, m.radix(c.or(0, 10)))) }},
		{"ord", 0, 0, reads, itself[value]},
		{"chr", 0, 1, reads, func(m *machine, v value, c call) value {
			n := m.int(v)
			switch {
			case c.has(0) && n >= 0 && n <= 0x10ffff:
				return m.str(string(rune(n)))
			case n < 0 || n > 255:
				m.raise("RangeError", "%d out of char range", n)
			case n >= 128:
				return m.binary([]byte{byte(n)})
			}
			return m.str(string(rune(n)))
		}},
		{"&", 1, 1, reads, bitwise(func(x, y int) int { return x & y }, (*big.Int).And)},
		{"|", 1, 1, reads, bitwise(func(x, y int) int { return x | y }, (*big.Int).Or)},
		{"^", 1, 1, reads, bitwise(func(x, y int) int { return x ^ y }, (*big.Int).Xor)},
		{"~", 0, 0, reads, func(m *machine, v value, _ call) value { return m.arithmetic('-', -1, v) }},
		{"<<", 1, 1, reads, func(m *machine, v value, c call) value { return m.shift(v, m.position(c.args[0])) }},
		{">>", 1, 1, reads, func(m *machine, v value, c call) value { return m.shift(v, -m.position(c.args[0])) }},
		{"[]", 1, 1, reads, func(m *machine, v value, c call) value { return m.bit(v, m.position(c.args[0])) }},
		{"anybits?", 1, 1, reads, func(m *machine, v value, c call) value { return m.send(v, "&", c.args[0]) != 0 }},
		{"allbits?", 1, 1, reads, func(m *machine, v value, c call) value { return m.equal(m.send(v, "&", c.args[0]), c.args[0]) }},
		{"nobits?", 1, 1, reads, func(m *machine, v value, c call) value { return m.send(v, "&", c.args[0]) == 0 }},
		{"even?", 0, 0, reads, func(m *machine, v value, _ call) value { return m.arithmetic('%', v, 2) == 0 }},
		{"odd?", 0, 0, reads, func(m *machine, v value, _ call) value { return m.arithmetic('%', v, 2) == 1 }},
		{"succ next", 0, 0, reads, func(m *machine, v value, _ call) value { return m.arithmetic('+', v, 1) }},
		{"pred", 0, 0, reads, func(m *machine, v value, _ call) value { return m.arithmetic('-', v, 1) }},
		{"size", 0, 0, reads, func(m *machine, v value, _ call) value { return max(len(m.big(v).Bits()), 1) * 8 }},
		{"bit_length", 0, 0, reads, func(m *machine, v value, _ call) value {
			if m.sign(v) < 0 {
				v = m.arithmetic('-', -1, v)
			}
			return m.big(v).BitLen()
		}},
		{"digits", 0, 1, reads, func(m *machine, v value, c call) value {
			if m.sign(v) < 0 {
				m.raise("Math::DomainError", "out of domain")
			}
			digits := []byte(m.formatInteger(v, m.radix(c.or(0, 10))))
			slices.Reverse(digits)
			return mapped(m, digits, func(digit byte) value { return digitValue(digit) })
		}},
		{"gcd", 1, 1, reads, func(m *machine, v value, c call) value { return m.gcd(v, c.args[0]) }},
		{"lcm", 1, 1, reads, func(m *machine, v value, c call) value {
			return m.send(m.arithmetic('/', m.arithmetic('*', v, c.args[0]), m.gcd(v, c.args[0])), "abs")
		}},
		{"times", 0, 0, yields, func(m *machine, v value, c call) value {
			for i := range m.int(v) {
				m.yield(c.block, i)
			}
			return v
		}},
		{"upto", 1, 1, yields, func(m *machine, v value, c call) value {
			m.stepThrough(v, m.round(c.args[0], 0, down), 1, false, c.block)
			return v
		}},
		{"downto", 1, 1, yields, func(m *machine, v value, c call) value {
			m.stepThrough(v, m.round(c.args[0], 0, up), -1, false, c.block)
			return v
		}},
	})
}
