package fingerprint

import (
	"crypto/hmac"
	"crypto/md5"
	"crypto/rand"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"hash"
	"math/bits"
	"net/netip"
	"strconv"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// method returns the fingerprint of a value whose text is in s.Text, or Missing. It may use s.Text.
type method func(v event.Value, s *edit.Scratch) event.Value

func newMethod(c *config) (method, error) {
	hashes := map[string]func() hash.Hash{"SHA1": sha1.New, "SHA256": sha256.New, "SHA384": sha512.New384, "SHA512": sha512.New, "MD5": md5.New}
	switch {
	case hashes[c.Method] != nil:
		return digest(hashes[c.Method], []byte(c.Key), c.Base64Encode), nil
	case c.Method == "IPV4_NETWORK":
		length, err := strconv.Atoi(string(c.Key))
		if err != nil || length < 0 || length > 32 {
			return nil, sdk.Invalid("key", "must be the length of the network's prefix, from 0 to 32")
		}
		return network(length), nil
	case c.Key != "":
		return nil, sdk.Invalid("key", "has no effect with %s: for a keyed hash use SHA256", c.Method)
	}
	return map[string]method{"MURMUR3": murmur, "PUNCTUATION": punctuation, "UUID": uuid}[c.Method], nil
}

func digest(newHash func() hash.Hash, key []byte, inBase64 bool) method {
	idle := sync.Pool{New: func() any {
		if len(key) > 0 {
			return hmac.New(newHash, key)
		}
		return newHash()
	}}
	encode := hex.AppendEncode
	if inBase64 {
		encode = base64.StdEncoding.AppendEncode
	}
	return func(_ event.Value, s *edit.Scratch) event.Value {
		h := idle.Get().(hash.Hash)
		defer idle.Put(h)
		h.Reset()
		h.Write(s.Text)
		sum := h.Sum(s.Text[:0])
		s.Text = encode(sum, sum)
		return event.TextBytes(s.Text[len(sum):])
	}
}

func network(length int) method {
	return func(_ event.Value, s *edit.Scratch) event.Value {
		address, err := netip.ParseAddr(string(s.Text))
		if err != nil {
			return event.Value{}
		}
		s.Text = netip.PrefixFrom(address.Unmap(), length).Masked().Addr().AppendTo(s.Text[:0])
		return event.TextBytes(s.Text)
	}
}

func punctuation(_ event.Value, s *edit.Scratch) event.Value {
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

func uuid(_ event.Value, s *edit.Scratch) event.Value {
	var id [16]byte
	rand.Read(id[:])
	id[6], id[8] = id[6]&0x0F|0x40, id[8]&0x3F|0x80 // version 4 of RFC 9562
	s.Text = hex.AppendEncode(s.Text[:0], id[:4])
	for _, part := range [...][]byte{id[4:6], id[6:8], id[8:10], id[10:]} {
		s.Text = hex.AppendEncode(append(s.Text, '-'), part)
	}
	return event.TextBytes(s.Text)
}

// murmur is MurmurHash3 of 32 bits with seed 0. Logstash hashes an integer as its eight bytes.
func murmur(v event.Value, s *edit.Scratch) event.Value {
	if n, ok := v.Int(); ok {
		s.Text = binary.LittleEndian.AppendUint64(s.Text[:0], uint64(n))
	}
	scramble := func(block []byte) uint32 {
		return bits.RotateLeft32(binary.LittleEndian.Uint32(block)*0xcc9e2d51, 15) * 0x1b873593
	}
	h, rest := uint32(0), s.Text
	for ; len(rest) >= 4; rest = rest[4:] {
		h = bits.RotateLeft32(h^scramble(rest), 13)*5 + 0xe6546b64
	}
	var tail [4]byte
	copy(tail[:], rest)
	h ^= scramble(tail[:]) ^ uint32(len(s.Text))
	h = (h ^ h>>16) * 0x85ebca6b
	h = (h ^ h>>13) * 0xc2b2ae35
	return event.Int(int64(h ^ h>>16))
}
