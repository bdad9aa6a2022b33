package codec

import (
	"bytes"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/inputs/internal/spool"
	"github.com/pipeline/pipeline/internal/intake"
)

const (
	// maxCountDigits keeps an octet count below a gigabyte.
	maxCountDigits = 9
	// decoration is what a frame may have beyond its event: a byte order mark and a CRLF.
	decoration = len(utf8Mark) + 2
)

// position is where in a frame the stream stands.
type position uint8

const (
	between      position = iota
	inCount               // held has digits that may be an octet count
	afterCount            // and the space that follows them
	afterBracket          // and a "<", which may start a priority
	inCounted             // count bytes of the frame are still to come
	inDelimited           // the frame goes on to the next delimiter
)

// framer is the state of cutting a stream into frames.
type framer struct {
	held      spool.Frame
	position  position
	count     int
	skipping  bool // the frame's first part was delivered as truncated
	pastFirst bool // the stream's first frame has ended
	// onlyLineHasCRs says that the stream so far is one ended line, which seems to be several that end in CR.
	onlyLineHasCRs bool
	cutter         event.ObjectCutter
	// delimited says that the last part of a verbatim frame ended at its delimiter.
	delimited bool
}

// split frames data, and returns how much of it was taken.
func (d *Decoder) split(data []byte) int {
	framing, rest := d.format.framing, data
	counts := framing == OctetCounted || framing == Auto
	delimiter := byte('\n')
	if framing == Null {
		delimiter = 0
	}
	for len(rest) > 0 {
		d.onlyLineHasCRs = false
		if d.position == between && !counts {
			rest = d.splitWhole(rest, delimiter)
			if len(rest) == 0 {
				break
			}
			d.position = inDelimited
		}
		part, used, last := rest, len(rest), false
		switch d.position {
		case inDelimited:
			if d.format.verbatim != nil {
				part, used, last = d.cutVerbatim(rest)
			} else if end := bytes.IndexByte(rest, delimiter); end >= 0 {
				part = rest[:end]
				used = end + 1
				last = true
			}
			if d.needsCutting(part, last) {
				taken, ok := d.takeObjects(part, last)
				if !ok {
					return len(data) - len(rest) + taken
				}
				rest = rest[used:]
				continue
			}
		case inCounted:
			if d.count <= len(rest) {
				part = rest[:d.count]
				used = d.count
				last = true
			}
		default:
			rest = rest[d.readCount(rest):]
			continue
		}
		if !d.take(part, last) {
			break
		}
		rest = rest[used:]
		if d.position == inCounted {
			d.count -= used
		}
	}
	return len(data) - len(rest)
}

// splitWhole is the fast path: it delivers the delimited frames that lie whole in data and fit the
// batch at hand, and returns what follows them.
func (d *Decoder) splitWhole(data []byte, delimiter byte) []byte {
	f, batch := d.format, d.batch
	if batch == nil || f.kind > kindJSON || f.charset.legacy != nil || delimiter != '\n' {
		return data
	}
	if v := f.verbatim; v != nil && (v.Delimiter != "\n" || v.KeepDelimiter) {
		return data
	}
	for {
		end := bytes.IndexByte(data, '\n')
		if end < 0 || end > f.limit || !batch.Fits(end) {
			return data
		}
		switch line := data[:end]; {
		case end == 0 || line[0] <= ' ' || line[0] == utf8Mark[0] || line[end-1] == '\r':
			d.emit(line, 0)
		case f.kind == kindLine:
			batch.AppendLine(line, 0)
		default:
			batch.AppendJSON(line)
		}
		data = data[end+1:]
	}
}

// readCount reads on in what may be an octet count, and returns how many bytes it took. They are
// held, so that if they prove to be none they are simply the start of a line.
func (d *Decoder) readCount(data []byte) int {
	next, strict := data[0], d.format.framing == OctetCounted
	switch {
	case d.position == afterBracket && next-'0' <= 9:
		d.held.Reset()
		d.held.Append([]byte("<"))
		d.count--
		d.position = inCounted
		return 0
	case d.position == afterCount && d.format.countsNeedPriority && next == '<' && d.count >= len("<0>"):
		d.position = afterBracket
	case d.position == afterCount && !d.format.countsNeedPriority && (strict || next == '<' || next == '{'):
		// Only a syslog priority or an object tells a count from a line such as "404 not found".
		d.held.Reset()
		d.position = inCounted
		return 0
	case d.position == inCount && next == ' ':
		d.position = afterCount
	case d.position <= inCount && next-'0' <= 9 && d.held.Len() < maxCountDigits:
		d.position = inCount
		d.count = d.count*10 + int(next-'0')
	default:
		if strict && (d.position != between || next != '\n' && next != '\r') {
			d.problems.Uncounted++
		}
		d.position = inDelimited
		return 0
	}
	d.held.Append(data[:1])
	return 1
}

// take adds a part to the current frame. It reports false, having done nothing, if there is no room.
func (d *Decoder) take(part []byte, last bool) bool {
	switch most, size := d.format.limit+decoration, d.held.Len()+len(part); {
	case d.skipping:
	case size > most:
		if !d.deliver(part[:max(most-d.held.Len(), 0)], event.Truncated, false) {
			return false
		}
		d.skipping = true
	case !last:
		d.held.Append(part)
	case !d.deliver(part, 0, true):
		return false
	}
	if last {
		d.endFrame()
	}
	return true
}

// needsCutting reports whether part is of a line that may have JSON objects back to back, and that
// cannot be left to [event.Reader] in one piece: a sender of such objects may never end the line.
func (d *Decoder) needsCutting(part []byte, last bool) bool {
	f := d.format
	whole := last && len(part) <= f.limit && d.held.Len() == 0 && d.cutter == event.ObjectCutter{}
	return f.kind == kindJSON && !whole && f.charset.keepsASCII()
}

// takeObjects is take, with each object that ends in part as a frame of its own. If there is no room,
// it reports false, with how much of part it has taken.
func (d *Decoder) takeObjects(part []byte, last bool) (taken int, ok bool) {
	for {
		cutter := d.cutter // a copy, so that a refused step can be repeated
		end := cutter.Cut(part[taken:])
		if end < 0 {
			if !d.take(part[taken:], last) {
				return taken, false
			}
			if !last {
				d.cutter = cutter
			}
			return len(part), true
		}
		if !d.take(part[taken:taken+end], true) {
			return taken, false
		}
		taken += end
		d.position = inDelimited
		d.cutter = cutter
	}
}

func (d *Decoder) endFrame() {
	d.position = between
	d.count = 0
	d.skipping = false
	d.pastFirst = true
	d.cutter = event.ObjectCutter{}
}

// deliver emits what is held, followed by part. ended says that its delimiter or its count ends it there.
func (d *Decoder) deliver(part []byte, faults event.Fault, ended bool) bool {
	if !d.room(part) {
		return false
	}
	if d.held.Len() > 0 {
		d.held.Append(part)
		part = d.held.Bytes()
	}
	if d.awaitsFirstNewline() {
		d.noteBareCRs(part, ended)
	}
	if faults == 0 && (d.position == inCounted || d.format.framing == Null) {
		part = bytes.TrimSuffix(part, []byte("\n")) // which many senders add regardless
	}
	d.emit(part, faults)
	d.held.Reset()
	return true
}

// awaitsFirstNewline reports whether the stream is in its first frame, which only a newline can end.
// JSON needs none, since objects may follow each other with any white space between them.
func (d *Decoder) awaitsFirstNewline() bool {
	f := d.format
	if d.pastFirst || d.position != inDelimited || f.framing == Null || f.kind == kindJSON {
		return false
	}
	return f.verbatim == nil || f.verbatim.Delimiter == "\n"
}

// noteBareCRs looks at the stream's first line. One that has ended is reported only if the stream ends with it.
func (d *Decoder) noteBareCRs(line []byte, ended bool) {
	if ended {
		d.onlyLineHasCRs = intake.HasBareCRsBeforeLF(line)
	} else if intake.HasBareCRs(line) {
		d.problems.BareCRs = true
	}
}

// finishFrame ends the current frame with the stream. One that falls short of its count is tagged.
func (d *Decoder) finishFrame(faults event.Fault) bool {
	if d.position == inCounted {
		faults = event.Truncated
	}
	if d.held.Len() > 0 && !d.deliver(nil, faults, false) {
		return false
	}
	if d.onlyLineHasCRs {
		d.onlyLineHasCRs = false
		d.problems.BareCRs = true
	}
	d.endFrame()
	return true
}
