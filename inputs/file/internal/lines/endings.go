package lines

import (
	"bytes"
	"encoding/binary"
)

// HasBareCRs reports whether lines are to end in a line feed, and a window has none, but has a carriage
// return before its last character.
func (f *Format) HasBareCRs(w *Window) bool {
	if string(f.delimiter) != "\n" || index(w.Data, f.Delimiter(w.Order), w.Order) >= 0 {
		return false
	}
	cr := encode([]byte("\r"), w.Order)
	first := index(w.Data, cr, w.Order)
	return first >= 0 && first+2*len(cr) <= len(w.Data)
}

// HasBareCRsBeforeLF is HasBareCRs for a window that is one line with a line feed, as when an editor has added one.
// It takes a single carriage return for data, and so it does all those in a container's line.
func (f *Format) HasBareCRsBeforeLF(w *Window) bool {
	lf := f.Delimiter(w.Order)
	if f.container != Plain || !bytes.HasSuffix(w.Data, lf) {
		return false
	}
	line := w.Data[:len(w.Data)-len(lf)]
	cr := encode([]byte("\r"), w.Order)
	text := line
	for bytes.HasSuffix(text, cr) {
		text = text[:len(text)-len(cr)]
	}
	if !f.HasBareCRs(&Window{Data: text, Order: w.Order}) {
		return false
	}
	return index(line, cr, w.Order) < LastIndex(line, cr, w.Order)
}

// encode returns text as a file with this byte order has it.
func encode(text []byte, order binary.ByteOrder) []byte {
	if order == nil {
		return text
	}
	var wide []byte
	for _, c := range string(text) {
		wide = append(wide, 0, 0)
		order.PutUint16(wide[len(wide)-2:], uint16(c))
	}
	return wide
}

// index is [bytes.Index] for a file with this byte order.
func index(data, wanted []byte, order binary.ByteOrder) int {
	if order == nil {
		return bytes.Index(data, wanted)
	}
	for from := 0; ; {
		i := bytes.Index(data[from:], wanted)
		if i < 0 {
			return -1
		}
		if (from+i)%2 == 0 { // else it is the halves of two characters
			return from + i
		}
		from += i + 1
	}
}

// LastIndex is [bytes.LastIndex] for a file with this byte order.
func LastIndex(data, wanted []byte, order binary.ByteOrder) int {
	i := bytes.LastIndex(data, wanted)
	for order != nil && i > 0 && i%2 != 0 { // it is the halves of two characters
		i = bytes.LastIndex(data[:i+len(wanted)-1], wanted)
	}
	return i
}
