package ruby

import (
	"crypto/hmac"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	gohash "hash"
	"hash/adler32"
	"hash/crc32"
	"strings"
)

// digest is a Digest::SHA256 or one of its kind.
type digest struct {
	header
	algorithm string
	state     gohash.Hash
}

func (d *digest) className() string { return "Digest::" + d.algorithm }

func algorithms() map[string]func() gohash.Hash {
	return map[string]func() gohash.Hash{"MD5": md5.New, "SHA1": sha1.New, "SHA256": sha256.New, "SHA384": sha512.New384, "SHA512": sha512.New}
}

// algorithm takes a name or a digest.
func (m *machine) algorithm(v value) (string, func() gohash.Hash) {
	if d, ok := v.(*digest); ok {
		v = symbol(d.algorithm)
	}
	m.scan(len(m.name(v)))
	name := strings.ToUpper(strings.ReplaceAll(m.name(v), "-", ""))
	start := algorithms()[name]
	if start == nil {
		m.raise("RuntimeError", "Unsupported digest algorithm (%s)", m.name(v))
	}
	return name, start
}

func (m *machine) newDigest(algorithm value) *digest {
	m.charge(6 * objectSize)
	name, start := m.algorithm(algorithm)
	return &digest{algorithm: name, state: start()}
}

func (d *digest) clone(m *machine) *digest {
	m.charge(6 * objectSize)
	state, _ := d.state.(gohash.Cloner).Clone() // the standard library's can all be cloned
	return &digest{algorithm: d.algorithm, state: state}
}

func (m *machine) feed(state gohash.Hash, v value) gohash.Hash {
	text := m.text(v)
	m.step(10 + len(text)/16)
	state.Write(bytesOf(text))
	return state
}

// digestDefs returns digest, hexdigest and base64digest, given what they sum.
func digestDefs[T any](least, most int, of func(m *machine, self T, c call) gohash.Hash) []def[T] {
	return []def[T]{
		{"digest", least, most, reads, func(m *machine, self T, c call) value { return m.binary(of(m, self, c).Sum(nil)) }},
		{"hexdigest", least, most, reads, func(m *machine, self T, c call) value { return m.str(hex.EncodeToString(of(m, self, c).Sum(nil))) }},
		{"base64digest", least, most, reads, func(m *machine, self T, c call) value {
			return m.str(base64.StdEncoding.EncodeToString(of(m, self, c).Sum(nil)))
		}},
	}
}

func (l *library) addDigest() {
	base := l.class("Digest::Base", l.object)
	define(l, base, digestDefs(0, 1, func(m *machine, d *digest, c call) gohash.Hash {
		if c.has(0) {
			return m.feed(m.newDigest(d).state, c.args[0])
		}
		return d.state
	}))
	define(l, base, []def[*digest]{
		{"to_s", 0, 0, reads, func(m *machine, d *digest, _ call) value { return m.send(d, "hexdigest") }},
		{"update <<", 1, 1, shrinks, func(m *machine, d *digest, c call) value {
			m.feed(d.state, c.args[0])
			return d
		}},
		{"reset", 0, 0, shrinks, func(_ *machine, d *digest, _ call) value {
			d.state.Reset()
			return d
		}},
	})
	for name, start := range algorithms() {
		c := l.class("Digest::"+name, base)
		l.setConstant("OpenSSL::Digest::"+name, c)
		define(l, c.meta, append(
			digestDefs(1, 1, func(m *machine, _ value, c call) gohash.Hash { return m.feed(start(), c.args[0]) }),
			def[value]{"new", 0, 0, reads, func(m *machine, _ value, _ call) value { return m.newDigest(symbol(name)) }}))
	}
	l.setConstant("Digest::SHA2", l.classes["Digest::SHA256"])
	l.functions("OpenSSL::Digest", append(
		digestDefs(2, 2, func(m *machine, _ value, c call) gohash.Hash { return m.feed(m.newDigest(c.args[0]).state, c.args[1]) }),
		def[value]{"new", 1, 1, reads, func(m *machine, _ value, c call) value { return m.newDigest(c.args[0]) }}))
	l.functions("OpenSSL::HMAC", digestDefs(3, 3, func(m *machine, _ value, c call) gohash.Hash {
		_, start := m.algorithm(c.args[0])
		m.feed(start(), c.args[1]) // a long key is hashed too
		return m.feed(hmac.New(start, bytesOf(m.text(c.args[1]))), c.args[2])
	}))
	l.functions("Zlib", []def[value]{
		{"crc32", 1, 2, reads, func(m *machine, _ value, c call) value {
			return int(crc32.Update(uint32(m.int(c.or(1, 0))), crc32.IEEETable, bytesOf(m.scanned(c.args[0]))))
		}},
		{"adler32", 1, 1, reads, func(m *machine, _ value, c call) value { return int(adler32.Checksum(bytesOf(m.scanned(c.args[0])))) }},
	})
}
