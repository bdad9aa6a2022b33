package fluent

import (
	"encoding/binary"
	"errors"
	"math"
)

// The first bytes of the MessagePack values that the server writes.
const (
	shortMap    = 0x80
	shortArray  = 0x90
	shortString = 0xa0
	falseByte   = 0xc2
	trueByte    = 0xc3
	string16    = 0xda
)

func appendStrings(dst []byte, texts ...string) []byte {
	for _, text := range texts {
		if len(text) < 32 {
			dst = append(dst, shortString+byte(len(text)))
		} else {
			dst = binary.BigEndian.AppendUint16(append(dst, string16), uint16(len(text)))
		}
		dst = append(dst, text...)
	}
	return dst
}

type kind uint8

const (
	kindInvalid kind = iota
	kindNil
	kindBool
	kindInt
	kindUint
	kindFloat
	kindString // or bytes, which clients use alike
	kindExtension
	kindArray
	kindMap
)

// head is all of a number, or the start of a longer value.
type head struct {
	kind   kind
	length int64  // the bytes that follow, the elements of an array, or the members of a map
	bits   uint64 // a number or a boolean, or an extension's type
}

// maxHead is the size of the longest head.
const maxHead = 9

// formats has, for the first bytes from 0xc0 to 0xdf, the kind and how many bytes of number or length follow.
var formats = [32]struct {
	kind  kind
	width uint8
}{
	{kindNil, 0}, {kindInvalid, 0}, {kindBool, 0}, {kindBool, 0},
	{kindString, 1}, {kindString, 2}, {kindString, 4},
	{kindExtension, 1}, {kindExtension, 2}, {kindExtension, 4},
	{kindFloat, 4}, {kindFloat, 8},
	{kindUint, 1}, {kindUint, 2}, {kindUint, 4}, {kindUint, 8},
	{kindInt, 1}, {kindInt, 2}, {kindInt, 4}, {kindInt, 8},
	{kindExtension, 0}, {kindExtension, 0}, {kindExtension, 0}, {kindExtension, 0}, {kindExtension, 0},
	{kindString, 1}, {kindString, 2}, {kindString, 4},
	{kindArray, 2}, {kindArray, 4},
	{kindMap, 2}, {kindMap, 4},
}

// kindOf returns the kind of the value that starts with a byte.
func kindOf(first byte) kind {
	h, _ := readHead([]byte{first, maxHead - 1: 0})
	return h.kind
}

// readHead returns the head that data starts with, and its size, which is 0 if data ends first.
func readHead(data []byte) (h head, size int) {
	if len(data) == 0 {
		return h, 0
	}
	first := data[0]
	switch {
	case first < shortMap, first >= 0xe0:
		return head{kind: kindInt, bits: uint64(int8(first))}, 1
	case first < shortArray:
		return head{kind: kindMap, length: int64(first - shortMap)}, 1
	case first < shortString:
		return head{kind: kindArray, length: int64(first - shortArray)}, 1
	case first < 0xc0:
		return head{kind: kindString, length: int64(first - shortString)}, 1
	}
	format := formats[first-0xc0]
	h.kind = format.kind
	size = 1 + int(format.width)
	if len(data) < size || h.kind == kindExtension && len(data) == size {
		return h, 0
	}
	for _, b := range data[1:size] {
		h.bits = h.bits<<8 | uint64(b)
	}
	switch h.kind {
	case kindBool:
		h.bits = uint64(first - falseByte)
	case kindInt:
		unused := 64 - 8*format.width
		h.bits = uint64(int64(h.bits<<unused) >> unused)
	case kindFloat:
		if format.width == 4 {
			h.bits = math.Float64bits(float64(math.Float32frombits(uint32(h.bits))))
		}
	case kindExtension:
		h.length = int64(h.bits)
		if format.width == 0 {
			h.length = 1 << (first - 0xd4)
		}
		h.bits = uint64(data[size])
		size++
	case kindString, kindArray, kindMap:
		h.length = int64(h.bits)
	default:
	}
	return h, size
}

// contents returns the bytes and the values that belong to a value after its head.
func (h head) contents() (bytes, values int64) {
	switch h.kind {
	case kindArray:
		return 0, h.length
	case kindMap:
		return 0, 2 * h.length
	default:
		return h.length, 0
	}
}

var (
	errShort   = errors.New("a value is cut short")
	errInvalid = errors.New("the byte 0xc1 is not MessagePack")
)

// reader reads values that are in one piece. After an error it gives only heads of kindInvalid.
type reader struct {
	rest []byte
	err  error
}

func (r *reader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
	r.rest = nil
}

func (r *reader) next() head {
	h, size := readHead(r.rest)
	switch {
	case size == 0:
		r.fail(errShort)
		return head{}
	case h.kind == kindInvalid:
		r.fail(errInvalid)
	default:
		r.rest = r.rest[size:]
	}
	return h
}

// shortString takes the next value if it is a string of under 32 bytes, as nearly all keys and many values are.
func (r *reader) shortString() (text []byte, ok bool) {
	if len(r.rest) > 32 && r.rest[0]-shortString < 32 {
		text = r.rest[1 : 1+r.rest[0]-shortString]
		r.rest = r.rest[1+len(text):]
	}
	return text, text != nil
}

// payload returns the bytes that follow the head of a string or an extension, or as many as there are.
func (r *reader) payload(h head) []byte {
	rest := r.rest
	if h.length > int64(len(rest)) {
		r.fail(errShort)
		return rest
	}
	r.rest = rest[h.length:]
	return rest[:h.length]
}

// skip reads past the rest of a value.
func (r *reader) skip(h head) {
	for left := int64(1); r.err == nil; h = r.next() {
		bytes, values := h.contents()
		r.payload(head{length: bytes})
		left += values - 1
		if left == 0 {
			return
		}
	}
}
