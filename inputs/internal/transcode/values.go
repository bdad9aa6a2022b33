package transcode

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"math/bits"
	"slices"
	"time"

	"github.com/pipeline/pipeline/core/event"
)

// A value that may not fit is encoded in pieces.
const (
	pieceSize   = 3 * 64 // base64 pads only the last
	mostEscaped = len(`\u0000`)
)

const word = 8

// specials has the high bit set in the first byte of a word that is a quote, a control character or a backslash.
func specials(bytes uint64) uint64 {
	const low, high = 0x0101010101010101, 0x8080808080808080
	return ((bytes ^ low*2 - low*0x21) | (bytes ^ low*'\\' - low)) &^ bytes & high
}

// String writes text as a string.
//
// Most of a decoder's time is spent here, so text is copied a word at a time if it needs no escapes but
// those of a quote and a backslash. The last word may take in bytes of text's spare capacity.
func (w *Writer) String(text []byte) {
	room, size := w.room, w.size+1
	if size < len(room) && cap(text) >= len(text)+word {
		room[size-1] = '"'
		for read := 0; size+word < len(room); {
			next := binary.LittleEndian.Uint64(text[read : read+word])
			binary.LittleEndian.PutUint64(room[size:size+word], next)
			found := specials(next)
			if found == 0 && read+word < len(text) {
				read += word
				size += word
				continue
			}
			plain := bits.TrailingZeros64(found) / 8
			if left := len(text) - read; plain >= left {
				room[size+left] = '"'
				w.size = size + left + 1
				return
			}
			special := text[read+plain]
			if special < ' ' {
				break
			}
			room[size+plain] = '\\'
			room[size+plain+1] = special
			read += plain + 1
			size += plain + 2
		}
	}
	w.Byte('"')
	w.encode(text, func(dst, piece []byte) []byte {
		quoted := event.TextBytes(piece).AppendJSON(dst)
		return quoted[1 : len(quoted)-1]
	})
	w.Byte('"')
}

// Base64 writes bytes as a string.
func (w *Writer) Base64(data []byte) {
	w.Byte('"')
	w.encode(data, base64.StdEncoding.AppendEncode)
	w.Byte('"')
}

// Hex writes bytes as a string.
func (w *Writer) Hex(data []byte) {
	w.Byte('"')
	w.encode(data, hex.AppendEncode)
	w.Byte('"')
}

// encode writes the inside of a string of any length, a piece at a time.
func (w *Writer) encode(data []byte, appendPiece func(dst, piece []byte) []byte) {
	var scratch []byte
	for len(data) > 0 {
		piece := data[:min(len(data), pieceSize)]
		data = data[len(piece):]
		dst := w.free()
		if longest := mostEscaped*len(piece) + len(`""`); len(dst) < longest { // which happens once in a batch
			scratch = slices.Grow(scratch, longest)
			dst = scratch
		}
		w.Raw(appendPiece(dst[:0], piece))
	}
}

// Int writes a number.
func (w *Writer) Int(n int64) {
	if n < 0 {
		w.Byte('-')
		n = -n
	}
	w.Uint(uint64(n))
}

// Uint writes a number.
func (w *Writer) Uint(n uint64) {
	var digits [20]byte
	start := len(digits) - 1
	for ; n >= 10; n /= 10 {
		digits[start] = '0' + byte(n%10)
		start--
	}
	digits[start] = '0' + byte(n)
	w.Raw(digits[start:])
}

// Float writes a number with a point or an exponent, or null for NaN and the infinities.
func (w *Writer) Float(f float64) {
	var digits [32]byte
	w.Raw(event.Float(f).AppendJSON(digits[:0]))
}

// Time writes a time between the years 0 and 9999 as [event.Timestamp] spells it.
func (w *Writer) Time(t time.Time) {
	if second := t.Unix(); second != w.second || w.secondText[0] == 0 {
		w.second = second
		t.UTC().AppendFormat(w.secondText[:0], `"2006-01-02T15:04:05`)
		w.secondText[len(w.secondText)-1] = '.'
	}
	w.Raw(w.secondText[:])
	nanoseconds := uint32(t.Nanosecond())
	w.threeDigits(nanoseconds / 1e6)
	if nanoseconds%1e6 != 0 {
		w.threeDigits(nanoseconds / 1e3 % 1e3)
	}
	if nanoseconds%1e3 != 0 {
		w.threeDigits(nanoseconds % 1e3)
	}
	w.Byte('Z')
	w.Byte('"')
}

func (w *Writer) threeDigits(n uint32) {
	w.Byte('0' + byte(n/100))
	w.Byte('0' + byte(n/10%10))
	w.Byte('0' + byte(n%10))
}
