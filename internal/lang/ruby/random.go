package ruby

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	mathrand "math/rand/v2"
)

func (m *machine) randomBytes(c call) []byte {
	n := m.count(c.or(0, 16))
	m.charge(3 * n)
	m.step(10 + n/16)
	data := make([]byte, n)
	rand.Read(data)
	return data
}

// random is rand, which takes a limit, a range or nothing.
func (m *machine) random(_ value, c call) value {
	switch limit := c.arg(0).(type) {
	case *span:
		width := m.send(limit.to, "-", limit.from)
		if is[int](width) {
			width = limit.size(m)
		}
		return m.arithmetic('+', limit.from, m.random(nil, call{args: []value{width}}))
	case int:
		if limit > 0 {
			return mathrand.IntN(limit)
		}
	case float64:
		return mathrand.Float64() * limit
	}
	return mathrand.Float64()
}

func (l *library) addRandom() {
	for _, owner := range []string{"Kernel", "Random", "SecureRandom"} {
		l.functions(owner, []def[value]{{"rand random_number", 0, 1, reads, (*machine).random}})
	}
	l.functions("SecureRandom", []def[value]{
		{"random_bytes bytes", 0, 1, reads, func(m *machine, _ value, c call) value { return m.binary(m.randomBytes(c)) }},
		{"hex", 0, 1, reads, func(m *machine, _ value, c call) value { return m.str(hex.EncodeToString(m.randomBytes(c))) }},
		{"base64", 0, 1, reads, func(m *machine, _ value, c call) value {
			return m.str(base64.StdEncoding.EncodeToString(m.randomBytes(c)))
		}},
		{"urlsafe_base64", 0, 1, reads, func(m *machine, _ value, c call) value {
			return m.str(base64.RawURLEncoding.EncodeToString(m.randomBytes(c)))
		}},
		{"uuid", 0, 0, reads, func(m *machine, _ value, c call) value {
			id := m.randomBytes(c)
			id[6] = id[6]&0x0f | 0x40
			id[8] = id[8]&0x3f | 0x80
			return m.str(fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:]))
		}},
	})
}
