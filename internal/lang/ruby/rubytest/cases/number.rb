[7 / 2, -7 / 2, 7 / -2, 7 % -2, -7 % 2, 7.divmod(-2), -7.remainder(2), 7.fdiv(2), 7.div(2.0), 7.5 % 2, -7.5.divmod(2)] #=> [3, -4, -4, -1, 1, [-4, -1], -1, 3.5, 3, 1.5, [-4, 0.5]]
1 / 0 #=> raises ZeroDivisionError
[1 / 0.0, -1 / 0.0, (0 / 0.0).nan?, Float::INFINITY.infinite?, 1.0.finite?, Float::MAX, Float::EPSILON] #=> [Infinity, -Infinity, true, 1, true, 1.7976931348623157e+308, 2.220446049250313e-16]
m = 2 ** 63 - 1; [m + 1, -m - 2, m * m, (m + 1) - 1, -(-m - 1), (-m - 1) / -1, (m * 4) % 7, (m * 4).to_f, 2 ** 64 > m, 3037000500 * 3037000500] #=> [9223372036854775808, -9223372036854775809, 85070591730234615847396907784232501249, 9223372036854775807, 9223372036854775808, 9223372036854775808, 0, 3.6893488147419103e+19, true, 9223372037000250000]
[1 << 70, (1 << 70) >> 68, -5 >> 1, 5 << -1, ~5, 6 & 3, 6 | 3, 6 ^ 3, (1 << 70) & (1 << 70), 5[0], 255.bit_length, -256.bit_length, 6.anybits?(2), 6.allbits?(3), 6.nobits?(1)] #=> [1180591620717411303424, 4, -3, 2, -6, 2, 7, 5, 1180591620717411303424, 1, 8, 8, true, false, true]
[255.to_s(2), -255.to_s(16), 1234.digits, 12.gcd(18), 4.lcm(6), 65.chr, 233.chr("UTF-8"), 4.even?, -3.odd?, 1.succ, 1.pred, 0.zero?, 0.nonzero?, -1.negative?, 1.positive?, -3.abs, 1.integer?, 1.size] #=> ["11111111", "-ff", [4, 3, 2, 1], 6, 12, "A", "é", true, true, 2, 0, true, nil, true, true, 3, true, 8]
[1.0, 100.0, 1e15, 1e16, 1.5e300, 0.0001, 0.00001, -0.0, 1.0 / 3, 123456789.123456789, 0.1 + 0.2] #=> [1.0, 100.0, 1.0e+15, 1.0e+16, 1.5e+300, 0.0001, 1.0e-05, -0.0, 0.3333333333333333, 123456789.12345679, 0.30000000000000004]
[2.5.round, -2.5.round, 3.5.round(half: :even), 2.5.round(half: :down), 1.25.round(1), 12.34.floor(1), 12.34.ceil(1), -12.34.truncate(1), 1e20.to_i, 1250.round(-2), 1234.floor(-2), 1234.ceil(-2), 5.round(2), 1234.5.round(-2), 1e-9.round(3)] #=> [3, -3, 4, 2, 1.3, 12.3, 12.4, -12.3, 100000000000000000000, 1300, 1200, 1300, 5, 1200, 0.0]
(0 / 0.0).to_i #=> raises FloatDomainError
[2 ** -2, 2 ** 0.5, 2.0 ** 3, 0 ** 0, 10.pow(3), 5.clamp(1, 3), 5.clamp(..4), 2.between?(1, 3), 1 <=> 2.0, 1 <=> nil, 1 == 1.0, 1.eql?(1.0)] #=> [(1/4), 1.4142135623730951, 8.0, 1, 1000, 3, 4, true, -1, nil, true, false]
[3.times.to_a, 1.upto(3).to_a, 3.downto(1).to_a, 1.step(10, 4).to_a, 1.0.step(2.0, 0.5).to_a, 10.step(1, -5).to_a, 1.step(by: 2, to: 5).to_a] #=> [[0, 1, 2], [1, 2, 3], [3, 2, 1], [1, 5, 9], [1.0, 1.5, 2.0], [10, 5], [1, 3, 5]]
["12abc".to_i, " -3".to_i, "1_000".to_i, "ff".to_i(16), "0x1f".hex, "17".oct, "x".to_i, "z".to_i(36), "1.5e2x".to_f, ".5".to_f, "1.".to_f, "-".to_f] #=> [12, -3, 1000, 255, 31, 15, 0, 35, 150.0, 0.5, 1.0, 0.0]
[Integer("0x1f"), Integer("010"), Integer(" 12 "), Integer("11", 2), Integer(3.9), Integer("x", exception: false), Float("1e3"), Float(2), Float("", exception: false), String(1), Array(nil), Array(1..2)] #=> [31, 8, 12, 3, 3, nil, 1000.0, 2.0, nil, "1", [], [1, 2]]
Integer("1.5") #=> raises ArgumentError
Integer(nil) #=> raises TypeError
Float("1.") #=> raises ArgumentError
[Rational(1, 2) + 1, Rational(1, 3) * 3, Rational(3, 4).to_f, Rational(7, 2).round, "3/4".to_r.numerator, 0.5.to_r.denominator, Rational(1, 2).to_s, Rational(1, 2) < 1] #=> [(3/2), (1/1), 0.75, 4, 3, 2, "1/2", true]
[BigDecimal("1.50").to_s, (BigDecimal("0.1") * 3).to_s("F"), "12.345".to_d.round(2).to_f, BigDecimal("-0.001").to_s, BigDecimal("100").to_i] #=> ["0.15e1", "0.3", 12.35, "-0.1e-2", 100]
[Math.sqrt(2), Math.log(8, 2), Math.log2(8), Math.log10(1000), Math.exp(0), Math.hypot(3, 4), Math.cbrt(27), Math.sin(0), Math.atan2(0, 1), Math::PI] #=> [1.4142135623730951, 3.0, 3.0, 3.0, 1.0, 5.0, 3.0, 0.0, 0.0, 3.141592653589793]
Math.sqrt(-1) #=> raises Math::DomainError
["%05d|%+d|% d|%-4d|%.3d" % [-42, 1, 2, 3, 4], "%x %X %#x %o %#o %b %08b %x" % [255, 255, 255, 8, 8, 5, 5, -1], "%.2f %8.3f %e %g %g %.0f %05.1f" % [1.239, 2, 1234.5, 1e10, 0.5, 2.5, -1.5]] #=> ["-0042|+1| 2|3   |004", "ff FF 0xff 10 010 101 00000101 ..f", "1.24    2.000 1.234500e+03 1e+10 0.5 2 -01.5"]
["%s %p %c %c %% %*d" % [:a, "b", 65, "x", 3, 1], "%<a>d %{b}" % { a: 1, b: 2 }, "%.15E" % 12.5, "%d" % (2 ** 70), "%f" % Float::INFINITY] #=> ["a \"b\" A x %   1", "1 2", "1.250000000000000E+01", "1180591620717411303424", "Inf"]
"%d %d" % [1] #=> raises ArgumentError
[(1..3).cover?(rand(1..3)), rand < 1, SecureRandom.hex(4).size, SecureRandom.uuid[14], SecureRandom.random_number(1)] #=> [true, true, 8, "4", 0]
[3r, -3r, 1.5r, 1_0.1r, 0x1fr, 1 / 3r, 3r.to_f, 3r - 1, (1if true)] #=> [(3/1), (-3/1), (3/2), (101/10), (31/1), (1/3), 3.0, (2/1), 1]
