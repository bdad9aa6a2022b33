package dates

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math"
	"strconv"
	"time"
)

// Parser reads a whole text as a time. It is safe for concurrent use.
type Parser func(text []byte, d Defaults) (t time.Time, ok bool)

// UnmarshalText compiles ISO8601, UNIX, UNIX_MS, TAI64N or a Joda pattern.
func (p *Parser) UnmarshalText(format []byte) (err error) {
	switch string(bytes.ToUpper(format)) {
	case "ISO8601":
		*p = ParseISO
	case "UNIX":
		*p = func(text []byte, _ Defaults) (time.Time, bool) { return parseUnix(text, 1) }
	case "UNIX_MS":
		*p = func(text []byte, _ Defaults) (time.Time, bool) { return parseUnix(text, 1000) }
	case "TAI64N":
		*p = parseTAI
	default:
		var tokens pattern
		tokens, err = compile(string(format))
		*p = tokens.parse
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
