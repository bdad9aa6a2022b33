// Package digest has the ways to take a value's fingerprint.
package digest

import (
	"crypto/hmac"
	"crypto/md5"
	"crypto/rand"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"hash"
	"net/netip"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/edit"
)

// Method returns the fingerprint of a value whose text is in s.Text, or Missing. It may use s.Text.
type Method func(v event.Value, s *edit.Scratch) event.Value

// Hash returns SHA1, SHA256, SHA384, SHA512 or MD5, or nil for another name. With a key that is not nil
// it is an HMAC.
func Hash(name string, key []byte, inBase64 bool) Method {
	newHash := map[string]func() hash.Hash{"SHA1": sha1.New, "SHA256": sha256.New, "SHA384": sha512.New384, "SHA512": sha512.New, "MD5": md5.New}[name]
	if newHash == nil {
		return nil
	}
	idle := sync.Pool{New: func() any {
		if key != nil {
			return hmac.New(newHash, key)
		}
		return newHash()
	}}
	return func(_ event.Value, s *edit.Scratch) event.Value {
		h := idle.Get().(hash.Hash)
		defer idle.Put(h)
		h.Reset()
		h.Write(s.Text)
		s.Text = h.Sum(s.Text[:0])
		return spell(s, inBase64)
	}
}

// spell returns the sum in s.Text as text.
func spell(s *edit.Scratch, inBase64 bool) event.Value {
	sum := s.Text
	if inBase64 {
		s.Text = base64.StdEncoding.AppendEncode(sum, sum)
	} else {
		s.Text = hex.AppendEncode(sum, sum)
	}
	return event.TextBytes(s.Text[len(sum):])
}

// Network returns the method that keeps the first bits of an IP address.
func Network(length int) Method {
	return func(_ event.Value, s *edit.Scratch) event.Value {
		address, err := netip.ParseAddr(string(s.Text))
		if err != nil || length > address.Unmap().BitLen() {
			return event.Value{}
		}
		s.Text = netip.PrefixFrom(address.Unmap(), length).Masked().Addr().AppendTo(s.Text[:0])
		return event.TextBytes(s.Text)
	}
}

// Punctuation keeps the punctuation and the symbols of a text.
func Punctuation(_ event.Value, s *edit.Scratch) event.Value {
	kept := s.Text[:0]
	for rest := s.Text; len(rest) > 0; {
		r, width := utf8.DecodeRune(rest)
		if unicode.IsPunct(r) || unicode.IsSymbol(r) {
			kept = append(kept, rest[:width]...)
		}
		rest = rest[width:]
	}
	return event.TextBytes(kept)
}

// UUID is random.
func UUID(_ event.Value, s *edit.Scratch) event.Value {
	var id [16]byte
	rand.Read(id[:])
	id[6], id[8] = id[6]&0x0F|0x40, id[8]&0x3F|0x80 // version 4 of RFC 9562
	s.Text = hex.AppendEncode(s.Text[:0], id[:4])
	for _, part := range [...][]byte{id[4:6], id[6:8], id[8:10], id[10:]} {
		s.Text = hex.AppendEncode(append(s.Text, '-'), part)
	}
	return event.TextBytes(s.Text)
}
