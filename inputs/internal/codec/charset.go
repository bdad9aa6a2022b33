package codec

import (
	"bytes"
	"encoding/binary"
	"errors"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/transform"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/plugins/sdk"
)

const (
	utf8Mark    = "\xEF\xBB\xBF"
	replacement = "\uFFFD"
)

// charset is UTF-8 when zero. UTF-16 is converted ahead of framing, since a byte of any character
// may look like a newline there. The others are converted after it, since octet counts are of the
// bytes that were sent.
type charset struct {
	order  binary.ByteOrder
	legacy encoding.Encoding
	// namesOrder is false for plain "UTF-16", whose order is only a default.
	namesOrder bool
	// doubted says that a sender has named it, and that text which is plainly in another is read as that.
	doubted bool
}

var withoutPunctuation = strings.NewReplacer("-", "", "_", "")

func findCharset(name string) (charset, error) {
	switch withoutPunctuation.Replace(strings.ToUpper(name)) {
	case "", "UTF8":
		return charset{}, nil
	case "UTF16":
		return charset{order: binary.BigEndian}, nil
	case "UTF16BE":
		return charset{order: binary.BigEndian, namesOrder: true}, nil
	case "UTF16LE":
		return charset{order: binary.LittleEndian, namesOrder: true}, nil
	case "CP932":
		name = "Shift_JIS"
	case "CP949", "MS949":
		name = "EUC-KR"
	case "CP950", "MS950":
		name = "Big5"
	}
	if part, found := strings.CutPrefix(strings.ToUpper(name), "ISO8859_"); found { // Java's spelling
		name = "ISO-8859-" + part
	}
	found, _ := ianaindex.IANA.Encoding(name)
	if found == nil {
		found, _ = htmlindex.Get(name) // for common aliases, such as cp1252
	}
	if found == nil {
		found, _ = ianaindex.IANA.Encoding(withoutPunctuation.Replace(name)) // such as latin-1
	}
	if found != nil {
		if newline, _ := found.NewDecoder().String("\n"); newline == "\n" {
			return charset{legacy: found}, nil
		}
	}
	return charset{}, sdk.Invalid("charset",
		"%q is not a character set that can be read: use a name such as UTF-8, UTF-16LE, ISO-8859-1, windows-1252 or Shift_JIS", name)
}

// findLabel is findCharset for the name that a sender gives its text, in place of the configured charset.
// It reports false only for the name of a real character set that cannot be read.
func findLabel(name string, configured charset) (charset, bool) {
	named, err := findCharset(name)
	if err != nil {
		// Senders make up names, such as utf-8-sig and null. Bytes that the configured charset lacks are tagged.
		_, unregistered := ianaindex.IANA.Encoding(name)
		return configured, unregistered != nil
	}
	// Several HTTP libraries name Latin-1 by default, whatever they send. Real Latin-1 text with letters
	// beyond ASCII is hardly ever valid UTF-8.
	isLatin1 := named.legacy == charmap.ISO8859_1 || named.legacy == charmap.Windows1252
	lacksOrder := named.order != nil && !named.namesOrder
	if lacksOrder && configured.namesOrder {
		return configured, true
	}
	named.doubted = isLatin1 && configured == charset{} || lacksOrder
	return named, true
}

// keepsASCII reports whether a byte below 0x80 is always that character. In Shift_JIS, for one, a
// brace or a backslash may be the second half of another.
func (c charset) keepsASCII() bool {
	_, singleByte := c.legacy.(*charmap.Charmap)
	return c.legacy == nil || singleByte
}

// LeadBytes returns the bytes that begin a character of several, if the format's charset is one in which a
// backslash can be the second byte, such as Shift_JIS, GBK or Big5. It returns nil for any other.
func (f *Format) LeadBytes() *[256]bool {
	if f.charset.keepsASCII() {
		return nil
	}
	var leads [256]bool
	var text [2 * utf8.UTFMax]byte
	hidesBackslash := false
	decoder := f.charset.legacy.NewDecoder()
	for c := utf8.RuneSelf; c < len(leads); c++ {
		_, _, err := decoder.Transform(text[:], []byte{byte(c)}, false)
		leads[c] = errors.Is(err, transform.ErrShortSrc)
		pair, _ := decoder.Bytes([]byte{byte(c), '\\'})
		hidesBackslash = hidesBackslash || !bytes.HasSuffix(pair, []byte(`\`))
	}
	if !hidesBackslash {
		return nil
	}
	return &leads
}

// orderOf returns the byte order of text that starts so, or nil unless it is UTF-16.
func (c charset) orderOf(start []byte) binary.ByteOrder {
	start = start[:min(2, len(start))]
	switch {
	case string(start) == "\xFF\xFE":
		return binary.LittleEndian
	case string(start) == "\xFE\xFF":
		return binary.BigEndian
	case !c.doubted || c.order == nil || len(start) < 2:
	case start[0] != 0 && start[1] == 0: // as .NET sends it, with no mark
		return binary.LittleEndian
	case string(start) == `{"` || string(start) == "[{":
		return nil
	}
	return c.order
}

// needsSecondByte reports whether orderOf can depend on what follows the first byte.
func (c charset) needsSecondByte(first byte) bool {
	return first >= 0xFE || c.doubted && c.order != nil
}

// appendConverted appends text as UTF-8. Bytes that mean nothing in the charset stay as they are.
func appendConverted(dst, text []byte, from transform.Transformer) ([]byte, event.Fault) {
	converted, _, err := transform.Append(from, dst, text)
	if err == nil && !bytes.Contains(converted[len(dst):], []byte(replacement)) {
		return converted, 0
	}
	// The library does not say which bytes it replaced, so go through them a character at a time.
	from.Reset()
	var faults event.Fault
	var character [2 * utf8.UTFMax]byte
	for len(text) > 0 {
		var made, used int
		for room := 1; used == 0 && room <= len(character); room++ {
			made, used, _ = from.Transform(character[:room], text, true)
		}
		if used == 0 || string(character[:made]) == replacement {
			used = max(used, 1)
			dst, faults = append(dst, text[:used]...), event.BadCharset
		} else {
			dst = append(dst, character[:made]...)
		}
		text = text[used:]
	}
	return dst, faults
}

// widePiece is how much UTF-16 a stream converts at a time, which bounds what it keeps.
const widePiece = 256

// wideStream converts UTF-16 that arrives in pieces.
type wideStream struct {
	order binary.ByteOrder
	odd   []byte // the first byte of a code unit
	high  rune   // the first of a surrogate pair
	text  []byte // converted, and not yet framed
	// owed says that the last byte converted was reported as not taken, so that the caller comes
	// back for text that is waiting for room.
	owed bool
}

func (w *wideStream) convert(data []byte) {
	if len(w.odd) > 0 && len(data) > 0 {
		w.add(rune(w.order.Uint16(append(w.odd, data[0]))))
		w.odd = w.odd[:0]
		data = data[1:]
	}
	for ; len(data) >= 2; data = data[2:] {
		w.add(rune(w.order.Uint16(data)))
	}
	w.odd = append(w.odd, data...)
}

func (w *wideStream) add(unit rune) {
	if pair := utf16.DecodeRune(w.high, unit); pair != utf8.RuneError {
		w.text, w.high = utf8.AppendRune(w.text, pair), 0
		return
	}
	w.abandonPair()
	if utf16.IsSurrogate(unit) {
		w.high = unit
	} else {
		w.text = utf8.AppendRune(w.text, unit)
	}
}

// abandonPair writes a lone surrogate as UTF-8 would if it allowed one. Being invalid, that is
// tagged and shown as bytes like any other.
func (w *wideStream) abandonPair() {
	if r := w.high; r != 0 {
		w.text, w.high = append(w.text, 0xED, 0x80|byte(r>>6)&0x3F, 0x80|byte(r)&0x3F), 0
	}
}

// end converts what is left. Half a code unit is followed by 0xFF, so that it too is invalid.
func (w *wideStream) end() {
	w.abandonPair()
	if len(w.odd) > 0 {
		w.text, w.odd = append(w.text, w.odd[0], 0xFF), nil
	}
}

// Truncate cuts text to at most limit bytes, without splitting a UTF-8 character.
func Truncate(text []byte, limit int) []byte {
	if len(text) <= limit {
		return text
	}
	for cut := limit; cut > 0 && cut > limit-utf8.UTFMax; cut-- {
		if utf8.RuneStart(text[cut]) {
			return text[:cut]
		}
	}
	return text[:limit]
}
