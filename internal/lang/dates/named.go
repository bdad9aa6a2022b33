package dates

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math"
	"strconv"
	"strings"
	"time"
)

// Parser reads a whole text as a time. It is safe for concurrent use.
type Parser func(text []byte, d Defaults) (t time.Time, ok bool)

// UnmarshalText compiles ISO8601, UNIX, UNIX_MS, TAI64N or a Joda pattern.
func (p *Parser) UnmarshalText(format []byte) error {
	var f Format
	err := f.UnmarshalText(format)
	*p = f.Parse
	return err
}

// Format is a [Parser] whose failures [Explain] can describe.
type Format struct {
	Parse Parser

	source string
	// tokens is nil for a named format. read reads a text by any number of the first tokens.
	tokens pattern
	read   func(tokens pattern, r *reading, now time.Time)
}

// UnmarshalText compiles ISO8601, UNIX, UNIX_MS, TAI64N or a Joda pattern.
func (f *Format) UnmarshalText(format []byte) (err error) {
	*f = Format{source: string(format), read: pattern.read}
	switch strings.ToUpper(f.source) {
	case "ISO8601":
		f.Parse = ParseISO
	case "UNIX":
		f.Parse = func(text []byte, _ Defaults) (time.Time, bool) { return parseUnix(text, 1) }
	case "UNIX_MS":
		f.Parse = func(text []byte, _ Defaults) (time.Time, bool) { return parseUnix(text, 1000) }
	case "TAI64N":
		f.Parse = parseTAI
	default:
		f.tokens, err = compile(f.source)
		f.Parse = f.tokens.parse
	}
	return err
}

// ParseISO reads an ISO 8601 calendar date, with or without separators, and whatever follows of a
// time and an offset. A space may stand for the T.
func ParseISO(text []byte, d Defaults) (time.Time, bool) {
	r := newReading(text, d)
	r.year, r.hasYear = r.number(4, 4), true
	dashed := r.skip('-')
	r.month = r.number(2, 2)
	r.require(r.skip('-') == dashed)
	r.day = r.number(2, 2)
	if r.skipFolded("T") || r.skip(' ') {
		r.readISOTime()
	}
	return r.time(d.Now)
}

func (r *reading) readISOTime() {
	r.hour = r.number(2, 2)
	if r.skip(':') || r.digitsAhead() > 0 {
		r.minute = r.number(2, 2)
		if r.skip(':') || r.digitsAhead() > 0 {
			r.second = r.number(2, 2)
			if r.skip('.') || r.skip(',') {
				r.nanos = r.fraction(math.MaxInt)
			}
		}
	}
	if len(r.rest) > 0 {
		r.skip(' ')
		r.readOffset()
	}
}

// parseUnix reads the digits itself, since a float64 would turn .132 into .131999969.
func parseUnix(text []byte, perSecond int) (time.Time, bool) {
	if bytes.ContainsAny(text, "eE") { // as some JSON encoders write a large number
		f, err := strconv.ParseFloat(string(text), 64)
		if err != nil {
			return time.Time{}, false
		}
		text = strconv.AppendFloat(nil, f, 'f', -1, 64)
	}
	r, sign := reading{rest: text}, 1
	if r.skip('-') {
		sign = -1
	}
	units := r.number(1, 18)
	if r.skip('.') {
		r.nanos = r.fraction(math.MaxInt)
	}
	nanos := (units%perSecond*1e9 + r.nanos) / perSecond
	return instant(int64(sign*units/perSecond), sign*nanos, !r.failed && len(r.rest) == 0)
}

// parseTAI takes TAI to be ten seconds ahead of UTC, as daemontools and Logstash do.
func parseTAI(text []byte, _ Defaults) (time.Time, bool) {
	const epoch = 1<<62 + 10
	var label [12]byte
	text = bytes.TrimPrefix(text, []byte("@"))
	if len(text) != 2*len(label) {
		return time.Time{}, false
	}
	_, err := hex.Decode(label[:], text)
	nanos := binary.BigEndian.Uint32(label[8:])
	return instant(int64(binary.BigEndian.Uint64(label[:])-epoch), int(nanos), err == nil && nanos < 1e9)
}
