package ruby

import (
	"cmp"
	"math"
	"math/big"
	"strconv"
)

// rank orders the kinds of number. An operation gives the higher of its operands' kinds.
type rank uint8

const (
	notNumber rank = iota
	integerRank
	rationalRank
	floatRank
	decimalRank
)

func rankOf(v value) rank {
	switch n := v.(type) {
	case int, *big.Int:
		return integerRank
	case float64:
		return floatRank
	case *fraction:
		if n.decimal {
			return decimalRank
		}
		return rationalRank
	}
	return notNumber
}

func isNumber(v value) bool { return rankOf(v) != notNumber }

// arithmetic applies one of + - * / %.
func (m *machine) arithmetic(operator byte, a, b value) value {
	if !isNumber(b) {
		m.raise("TypeError", "%s can't be coerced into %s", m.typeName(b), m.typeName(a))
	}
	switch rank := max(rankOf(a), rankOf(b)); rank {
	case integerRank:
		return m.integerArithmetic(operator, a, b)
	case floatRank:
		return floatArithmetic(operator, m.float(a), m.float(b))
	default:
		return m.fractionArithmetic(operator, m.rational(a), m.rational(b), rank == decimalRank)
	}
}

func floatArithmetic(operator byte, x, y float64) float64 {
	switch operator {
	case '+':
		return x + y
	case '-':
		return x - y
	case '*':
		return x * y
	case '/':
		return x / y
	}
	remainder := math.Mod(x, y)
	if remainder != 0 && (remainder < 0) != (y < 0) {
		remainder += y
	}
	return remainder
}

// orderNumbers reports false if b is not a number, or either is NaN.
func (m *machine) orderNumbers(a, b value) (int, bool) {
	switch {
	case !isNumber(b):
		return 0, false
	case is[int](a) && is[int](b):
		return cmp.Compare(a.(int), b.(int)), true
	case is[float64](a) || is[float64](b):
		x, y := m.float(a), m.float(b)
		return cmp.Compare(x, y), !math.IsNaN(x) && !math.IsNaN(y)
	}
	return m.rational(a).Cmp(m.rational(b)), true
}

func (m *machine) sign(v value) int {
	sign, _ := m.orderNumbers(v, 0)
	return sign
}

func (m *machine) power(base, exponent value) value {
	if !isNumber(exponent) {
		m.raise("TypeError", "%s can't be coerced into %s", m.typeName(exponent), m.typeName(base))
	}
	if is[float64](base) || !is[int](exponent) {
		return math.Pow(m.float(base), m.float(exponent))
	}
	n, r := m.position(exponent), m.rational(base)
	raised := func(x *big.Int) *big.Int {
		m.chargeBits(max(x.BitLen()-1, 0) * max(n, -n))
		return new(big.Int).Exp(x, big.NewInt(int64(max(n, -n))), nil)
	}
	numerator, denominator := raised(r.Num()), raised(r.Denom())
	switch {
	case n < 0:
		return m.fractionArithmetic('/', new(big.Rat).SetInt(denominator), new(big.Rat).SetInt(numerator), rankOf(base) == decimalRank)
	case rankOf(base) == integerRank:
		return m.integer(numerator)
	}
	return m.newFraction(new(big.Rat).SetFrac(numerator, denominator), rankOf(base) == decimalRank)
}

type rounding uint8

const (
	halfUp rounding = iota
	halfEven
	halfDown
	down
	up
	towardZero
)

// round keeps some decimal digits of a number. It rounds the digits that a float prints, so that 2.675
// becomes 2.68.
func (m *machine) round(v value, digits int, mode rounding) value {
	const mostDigits = 400
	digits = min(max(digits, -mostDigits), mostDigits)
	if rankOf(v) == integerRank && digits >= 0 {
		return v
	}
	f, isFloat := v.(float64)
	switch {
	case isFloat && digits > 0 && (f == 0 || math.IsInf(f, 0) || math.IsNaN(f)):
		return f
	case isFloat && digits == 0 && math.Abs(f) < 1<<52 && mode != halfDown:
		return int([...]func(float64) float64{math.Round, math.RoundToEven, nil, math.Floor, math.Ceil, math.Trunc}[mode](f))
	case isFloat && digits > 0 && digits < 10 && mode == halfUp && math.Abs(f) < 1e6:
		// Most floats are nowhere near a tie, and need no exact arithmetic.
		scale := math.Pow10(digits)
		if _, part := math.Modf(math.Abs(f * scale)); math.Abs(part-0.5) > 0.2 {
			return math.Round(f*scale) / scale
		}
	}
	exact := m.rational(v)
	if isFloat && digits == 0 {
		exact.SetFloat64(f)
	}
	scale := powerOfTen(digits)
	rounded := new(big.Rat).SetInt(roundToInteger(new(big.Rat).Mul(exact, scale), mode))
	rounded.Quo(rounded, scale)
	switch {
	case digits <= 0:
		return m.integer(rounded.Num())
	case isFloat:
		result, _ := rounded.Float64()
		return math.Copysign(result, f)
	}
	return m.newFraction(rounded, rankOf(v) == decimalRank)
}

func powerOfTen(n int) *big.Rat {
	power := new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(max(n, -n))), nil))
	if n < 0 {
		power.Inv(power)
	}
	return power
}

func roundToInteger(r *big.Rat, mode rounding) *big.Int {
	whole, rest := new(big.Int).QuoRem(r.Num(), r.Denom(), new(big.Int))
	half := new(big.Int).Lsh(rest, 1).CmpAbs(r.Denom())
	away := [...]bool{
		halfUp:     half >= 0,
		halfEven:   half > 0 || half == 0 && whole.Bit(0) == 1,
		halfDown:   half > 0,
		down:       rest.Sign() < 0,
		up:         rest.Sign() > 0,
		towardZero: false,
	}[mode]
	if away {
		whole.Add(whole, big.NewInt(int64(r.Sign())))
	}
	return whole
}

func rounder(mode rounding) func(*machine, value, call) value {
	return func(m *machine, v value, c call) value {
		c, options := c.options()
		chosen := mode
		switch options.text(m, "half", "up") {
		case "even":
			chosen = halfEven
		case "down":
			chosen = halfDown
		}
		return m.round(v, m.int(c.or(0, 0)), chosen)
	}
}

func (m *machine) floorDivide(a, b value) value {
	if isNumber(b) && m.equal(b, 0) {
		m.raise("ZeroDivisionError", "divided by 0")
	}
	return m.round(m.arithmetic('/', a, b), 0, down)
}

// stepThrough yields from, from+by and so on up to limit, which may be nil.
func (m *machine) stepThrough(from, limit, by value, exclusive bool, block *proc) {
	direction := m.compare(by, 0)
	if direction == 0 {
		m.raise("ArgumentError", "step can't be 0")
	}
	if limit != nil && (is[float64](from) || is[float64](by) || is[float64](limit) && !math.IsInf(m.float(limit), 0)) {
		const slack = 1e-9
		start, unit := m.float(from), m.float(by)
		rounds := (m.float(limit) - start) / unit
		for i := 0.0; i < rounds-slack || !exclusive && i <= rounds+slack; i++ {
			m.yield(block, start+i*unit)
		}
		return
	}
	for v := from; ; v = m.arithmetic('+', v, by) {
		if limit != nil {
			if past := m.compare(v, limit) * direction; past > 0 || past == 0 && exclusive {
				return
			}
		}
		m.yield(block, v)
	}
}

func arithmetic(operator byte) func(*machine, value, call) value {
	return func(m *machine, v value, c call) value { return m.arithmetic(operator, v, c.args[0]) }
}

func comparison(holds func(order int) bool) func(*machine, value, call) value {
	return func(m *machine, v value, c call) value {
		if !isNumber(c.args[0]) {
			m.failComparison(v, c.args[0])
		}
		order, ok := m.orderNumbers(v, c.args[0])
		return ok && holds(order)
	}
}

func (l *library) addNumeric() {
	define(l, l.classes["Numeric"], []def[value]{
		{"+", 1, 1, reads, arithmetic('+')},
		{"-", 1, 1, reads, arithmetic('-')},
		{"*", 1, 1, reads, arithmetic('*')},
		{"/", 1, 1, reads, arithmetic('/')},
		{"% modulo", 1, 1, reads, arithmetic('%')},
		{"** pow", 1, 1, reads, func(m *machine, v value, c call) value { return m.power(v, c.args[0]) }},
		{"-@", 0, 0, reads, func(m *machine, v value, _ call) value { return m.arithmetic('*', v, -1) }},
		{"+@", 0, 0, reads, itself[value]},
		{"div", 1, 1, reads, func(m *machine, v value, c call) value { return m.floorDivide(v, c.args[0]) }},
		{"fdiv", 1, 1, reads, func(m *machine, v value, c call) value { return m.float(v) / m.float(c.args[0]) }},
		{"divmod", 1, 1, reads, func(m *machine, v value, c call) value {
			return m.array(m.floorDivide(v, c.args[0]), m.arithmetic('%', v, c.args[0]))
		}},
		{"remainder", 1, 1, reads, func(m *machine, v value, c call) value {
			modulus := m.arithmetic('%', v, c.args[0])
			if m.sign(modulus)*m.sign(v) < 0 {
				return m.arithmetic('-', modulus, c.args[0])
			}
			return modulus
		}},
		{"<=>", 1, 1, reads, func(m *machine, v value, c call) value { return orNil(m.orderNumbers(v, c.args[0])) }},
		{"==", 1, 1, reads, func(m *machine, v value, c call) value { return orNil(m.orderNumbers(v, c.args[0])) == 0 }},
		{"<", 1, 1, reads, comparison(func(order int) bool { return order < 0 })},
		{"<=", 1, 1, reads, comparison(func(order int) bool { return order <= 0 })},
		{">", 1, 1, reads, comparison(func(order int) bool { return order > 0 })},
		{">=", 1, 1, reads, comparison(func(order int) bool { return order >= 0 })},
		{"abs magnitude", 0, 0, reads, func(m *machine, v value, _ call) value { return m.arithmetic('*', v, m.sign(v)) }},
		{"zero?", 0, 0, reads, func(m *machine, v value, _ call) value { return m.equal(v, 0) }},
		{"nonzero?", 0, 0, reads, func(m *machine, v value, _ call) value { return orNil(v, !m.equal(v, 0)) }},
		{"positive?", 0, 0, reads, func(m *machine, v value, _ call) value { return orNil(m.orderNumbers(v, 0)) == 1 }},
		{"negative?", 0, 0, reads, func(m *machine, v value, _ call) value { return orNil(m.orderNumbers(v, 0)) == -1 }},
		{"integer?", 0, 0, reads, func(_ *machine, v value, _ call) value { return rankOf(v) == integerRank }},
		{"finite?", 0, 0, reads, func(*machine, value, call) value { return true }},
		{"infinite?", 0, 0, reads, func(*machine, value, call) value { return nil }},
		{"round", 0, 2, reads, rounder(halfUp)},
		{"floor", 0, 1, reads, rounder(down)},
		{"ceil", 0, 1, reads, rounder(up)},
		{"truncate", 0, 1, reads, rounder(towardZero)},
		{"to_i to_int", 0, 0, reads, rounder(towardZero)},
		{"to_f", 0, 0, reads, func(m *machine, v value, _ call) value { return m.float(v) }},
		{"step", 1, 2, yields, func(m *machine, v value, c call) value {
			limit, by := c.args[0], c.or(1, 1)
			if rest, options := c.options(); options.hash != nil {
				limit, by = rest.or(0, options.get(m, "to")), cmp.Or(options.get(m, "by"), value(1))
			}
			m.stepThrough(v, limit, by, false, c.block)
			return v
		}},
	})
}

// rational returns a number exactly, and a float as it prints. The caller must not change a fraction's.
func (m *machine) rational(v value) *big.Rat {
	const exactSteps = 20
	m.step(exactSteps)
	switch n := v.(type) {
	case *fraction:
		m.chargeFraction(n.Rat)
		return n.Rat
	case float64:
		r, finite := new(big.Rat).SetString(strconv.FormatFloat(n, 'e', -1, 64))
		if !finite {
			m.raise("FloatDomainError", "%s", formatFloat(n))
		}
		return r
	}
	return new(big.Rat).SetInt(m.big(v))
}
