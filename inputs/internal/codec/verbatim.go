package codec

import (
	"bytes"

	"github.com/pipeline/pipeline/internal/compat"
)

// SetFraming is for a Logstash config. The codec must be line or multiline.
func (s *Settings) SetFraming(framing compat.Framing) { s.verbatim = &framing }

// Verbatim returns what [Settings.SetFraming] was given, or nil.
func (f *Format) Verbatim() *compat.Framing { return f.verbatim }

// WithFraming returns a format of lines with the given framing in place of its own.
func (f *Format) WithFraming(framing compat.Framing) *Format {
	changed := *f
	changed.verbatim = &framing
	return &changed
}

// cutVerbatim returns the part of data that belongs to the current frame, how many bytes of data that
// uses, and whether it ends the frame. A long delimiter may begin in what is held, so all but its last
// byte stay in the frame until [Decoder.trimVerbatim].
func (d *Decoder) cutVerbatim(data []byte) (part []byte, used int, last bool) {
	v := d.format.verbatim
	d.delimited = false
	for v.Delimiter != "" {
		i := bytes.IndexByte(data[used:], v.Delimiter[len(v.Delimiter)-1])
		if i < 0 {
			break
		}
		used += i + 1
		if !d.endsWith(data[:used], v.Delimiter) {
			continue
		}
		d.delimited = true
		if v.KeepDelimiter {
			return data[:used], used, true
		}
		return data[:used-1], used, true
	}
	return data, len(data), false
}

// endsWith reports whether what is held, followed by part, ends with the suffix.
func (d *Decoder) endsWith(part []byte, suffix string) bool {
	missing := len(suffix) - len(part)
	if missing <= 0 {
		return string(part[-missing:]) == suffix
	}
	if d.held.Len() < missing {
		return false
	}
	held := make([]byte, missing)
	_, _ = d.held.ReadAt(held, int64(d.held.Len()-missing)) // a failure is reported when the frame is used
	return string(held)+string(part) == suffix
}

// trimVerbatim takes from a frame what is no part of its event.
func (d *Decoder) trimVerbatim(frame []byte) []byte {
	v := d.format.verbatim
	if d.delimited && !v.KeepDelimiter {
		frame = bytes.TrimSuffix(frame, []byte(v.Delimiter[:len(v.Delimiter)-1]))
	}
	if !v.KeepMark || d.wide != nil {
		frame = bytes.TrimPrefix(frame, []byte(utf8Mark))
	}
	return frame
}

// verbatimMessage delivers the frames of a whole message. If it has several, the target must be one that
// waits for room.
func (d *Decoder) verbatimMessage(data []byte) bool {
	for {
		frame, used, _ := d.cutVerbatim(data)
		if !d.room(frame[:min(len(frame), d.format.limit)]) {
			return false
		}
		d.emit(frame, 0)
		data = data[used:]
		if len(data) == 0 {
			return true
		}
	}
}
