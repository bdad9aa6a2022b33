package filter

import (
	"slices"
	"strconv"
	"strings"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/config/logstash/plugin"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/internal/edit/digest"
	"github.com/pipeline/pipeline/internal/lang/field"
)

// fingerprinter spells what it hashes as Logstash does, so that document IDs carry over.
type fingerprinter struct {
	names   []string // of the sources, as they were written
	sources []field.Ref
	target  field.Ref
	method  digest.Method
}

func fingerprintFilter(o *plugin.Options) plugin.Filter {
	method := o.Enum("method", "SHA1", "SHA1", "SHA256", "SHA384", "SHA512", "MD5", "MURMUR3", "MURMUR3_128", "IPV4_NETWORK", "UUID", "PUNCTUATION")
	f := &fingerprinter{
		names:  o.Strings("source", "message"),
		target: o.Field("target", o.ByECS("[event][hash]", "fingerprint")),
		method: digestMethod(o, method, o.Bool("base64encode", false)),
	}
	concatenates := o.Bool("concatenate_sources", false)
	takesAll := o.Bool("concatenate_all_fields", false)
	if concatenates || method == "PUNCTUATION" {
		slices.Sort(f.names)
	}
	for _, name := range f.names {
		f.sources = append(f.sources, o.ParseField("source", name))
	}
	set := f.setEach
	switch {
	case method == "UUID":
		set = func(e *event.Event, s *edit.Scratch) bool { return f.target.Set(e, f.method(event.Nil(), s)) }
	case method == "PUNCTUATION":
	case takesAll:
		set = f.setWhole
	case concatenates:
		set = f.setConcatenated
	}
	return eachEvent(func(e *event.Event, s *edit.Scratch) bool {
		ok := set(e, s)
		if !ok {
			fail(e, func() string { return f.whyNot(e, method) }, "_fingerprintfailure")
		}
		return ok
	})
}

func (f *fingerprinter) whyNot(e *event.Event, method string) string {
	if edit.Obstacle(e, f.target.Path()) != "" {
		return edit.WhyNotSet(e, f.target.Path())
	}
	return "the method " + method + " cannot be applied to " + strings.Join(f.names, ", ") + ", or its result does not suit " + f.target.String()
}

// digestMethod returns the method of a name, and reads its key from the option "key".
func digestMethod(o *plugin.Options, name string, inBase64 bool) digest.Method {
	text := o.String("key", "")
	var key []byte
	if o.Has("key") {
		key = append([]byte{}, text...)
	}
	if hash := digest.Hash(name, key, inBase64); hash != nil {
		return hash
	}
	if name == "IPV4_NETWORK" {
		length, err := strconv.Atoi(text)
		if err != nil || length < 0 || length > 128 {
			o.Fail("key", "must be the length of the network's prefix, such as 24")
		}
		return digest.Network(length)
	}
	o.Ignore(name+" takes none, in Logstash either", "key")
	return map[string]digest.Method{
		"MURMUR3":     digest.Murmur,
		"MURMUR3_128": digest.Murmur128(inBase64),
		"PUNCTUATION": digest.Punctuation,
		"UUID":        digest.UUID,
	}[name]
}

// setEach hashes the sources in turn, so that the last one that exists counts.
func (f *fingerprinter) setEach(e *event.Event, s *edit.Scratch) bool {
	for _, source := range f.sources {
		v := source.Get(e)
		if v.Exists() && !f.target.Set(e, s.Mapped(e, v, f.hash)) {
			return false
		}
	}
	return true
}

func (f *fingerprinter) hash(e *event.Event, v event.Value, s *edit.Scratch) event.Value {
	if !reserveSorted(e, v) {
		return event.Value{}
	}
	s.Text = field.AppendSortedString(s.Text[:0], v)
	return f.method(v, s)
}

func (f *fingerprinter) setConcatenated(e *event.Event, s *edit.Scratch) bool {
	s.Text = append(s.Text[:0], '|')
	for i, source := range f.sources {
		v := source.Get(e)
		if !reserveSorted(e, v) {
			return false
		}
		s.Text = appendNamed(s.Text, []byte(f.names[i]), v)
	}
	return f.target.Set(e, f.method(event.TextBytes(s.Text), s))
}

func (f *fingerprinter) setWhole(e *event.Event, s *edit.Scratch) bool {
	whole := e.Get(event.Path{})
	if !reserveSorted(e, whole) {
		return false
	}
	s.Text = append(s.Text[:0], '|')
	for key, v := range field.SortedMembers(whole) {
		s.Text = appendNamed(s.Text, key, v)
	}
	return f.target.Set(e, f.method(event.TextBytes(s.Text), s))
}

func appendNamed(dst, name []byte, v event.Value) []byte {
	dst = append(append(dst, name...), '|')
	return append(field.AppendSortedString(dst, v), '|')
}

// reserveSorted is event.Event.Reserve for a value's text, and for the sorting of its keys.
func reserveSorted(e *event.Event, v event.Value) bool {
	const trifle, sortingFactor = 16 << 10, 12
	size := len(v.Bytes())
	if v.Kind() >= event.Array {
		size *= sortingFactor
	}
	return size < trifle || e.Reserve(size)
}
