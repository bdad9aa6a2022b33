// Package fingerprint hashes fields, to identify an event or to hide a value.
package fingerprint

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"unsafe"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/internal/edit/digest"
	"github.com/pipeline/pipeline/plugins/sdk"
)

type config struct {
	Fields       []string   `toml:"fields" default:"message" help:"The fields to hash. One is hashed by itself, a list element by element; several are concatenated with their names."`
	AllFields    bool       `toml:"all_fields" help:"Whether to hash all of the event's fields together, including @timestamp, instead of the listed ones."`
	Concatenate  bool       `toml:"concatenate" help:"Whether a single field is concatenated with its name too."`
	Target       event.Path `toml:"target" default:"event.hash" help:"The field to set."`
	Method       string     `toml:"method" default:"SHA1" enum:"SHA1,SHA256,SHA384,SHA512,MD5,MURMUR3,IPV4_NETWORK,PUNCTUATION,UUID" help:"A hash; an address's network; the punctuation of a text; or a random UUID."`
	Key          sdk.Secret `toml:"key" help:"With SHA or MD5, the key of an HMAC. With IPV4_NETWORK, the length of the prefix."`
	Base64Encode bool       `toml:"base64encode" help:"Whether SHA and MD5 are written in Base64 and not in hexadecimal."`
	edit.SuccessSettings
	TagOnFailure []string `toml:"tag_on_failure" default:"_fingerprintfailure" help:"The tags of an event whose target cannot be set, or whose field is not an address with IPV4_NETWORK."`
}

// Spec describes the fingerprint filter.
func Spec() sdk.Spec[sdk.Filter] {
	return sdk.NewSpec("fingerprint", "Hashes fields, to give an event a stable ID or to hide a value.", build)
}

type filter struct {
	config
	success *edit.Success
	method  digest.Method
	paths   []event.Path // of Fields, which are sorted
}

func build(c config) (sdk.Filter, error) {
	success, err := c.Success()
	m, fault := newMethod(&c)
	errs := []error{fault, err}
	for i, name := range c.Fields {
		if _, err := event.ParsePath(name); err != nil {
			errs = append(errs, sdk.Invalid("fields."+strconv.Itoa(i), "%w", err))
		}
	}
	if len(c.Fields) == 0 && !c.AllFields {
		errs = append(errs, sdk.Invalid("fields", "cannot be empty"))
	}
	c.Fields = slices.Sorted(slices.Values(c.Fields))
	c.Concatenate = c.Concatenate || c.AllFields || len(c.Fields) > 1
	if c.Concatenate && c.Method == "IPV4_NETWORK" {
		errs = append(errs, sdk.Invalid("method", "IPV4_NETWORK takes a single field, not concatenated"))
	}
	f := &filter{config: c, success: success, method: m}
	for _, name := range c.Fields {
		path, _ := event.ParsePath(name)
		f.paths = append(f.paths, path)
	}
	return edit.Func(f.apply), errors.Join(errs...)
}

func newMethod(c *config) (digest.Method, error) {
	var key []byte
	if c.Key != "" {
		key = []byte(c.Key)
	}
	if hash := digest.Hash(c.Method, key, c.Base64Encode); hash != nil {
		return hash, nil
	}
	if c.Method == "IPV4_NETWORK" {
		length, err := strconv.Atoi(string(c.Key))
		if err != nil || length < 0 || length > 32 {
			return nil, sdk.Invalid("key", "must be the length of the network's prefix, from 0 to 32")
		}
		return digest.Network(length), nil
	}
	if c.Key != "" {
		return nil, sdk.Invalid("key", "has no effect with %s: for a keyed hash use SHA256", c.Method)
	}
	return map[string]digest.Method{"MURMUR3": digest.Murmur, "PUNCTUATION": digest.Punctuation, "UUID": digest.UUID}[c.Method], nil
}

func (f *filter) apply(e *event.Event, s *edit.Scratch) {
	var v event.Value
	switch {
	case f.Method == "UUID":
		v = event.Nil()
	case !f.reserve(e):
		e.Fail(nil, f.TagOnFailure...) // the refusal has given the reason
		return
	case f.Concatenate:
		s.List = f.concatenate(s.List[:0], e)
		v = event.TextBytes(s.List)
	default:
		v = e.Get(f.paths[0])
		if !v.Exists() {
			return
		}
	}
	if !tooLong(v) && s.Map(e, f.Target, v, f.hash) {
		f.success.Apply(e, s)
	} else {
		e.Fail(func() string { return f.whyNot(e, v) }, f.TagOnFailure...)
	}
}

func (f *filter) whyNot(e *event.Event, v event.Value) string {
	switch {
	case tooLong(v):
		return fmt.Sprintf("the list has more than %d elements", edit.MaxFields)
	case edit.Obstacle(e, f.Target) == "":
		return fmt.Sprintf("the method %s cannot be applied to %s", f.Method, edit.Describe(v))
	}
	return edit.WhyNotSet(e, f.Target)
}

// reserve is [event.Event.Reserve] for the text that is hashed, and the sorting of its keys.
func (f *filter) reserve(e *event.Event) bool {
	const trifle = 16 << 10
	if e.PackedSize() < trifle {
		return true
	}
	paths := f.paths
	if f.AllFields {
		paths = []event.Path{{}}
	}
	size := 0
	for _, path := range paths {
		v := e.Get(path)
		size += 2 * len(v.Bytes())
		if v.Kind() >= event.Array {
			size += bytes.Count(v.Bytes(), []byte(`":`)) * int(unsafe.Sizeof(member{}))
		}
	}
	return e.Reserve(size)
}

// tooLong bounds a list, since a hash can be many times the size of an element.
func tooLong(list event.Value) bool {
	n := 0
	for range list.Elements() {
		n++
	}
	return n > edit.MaxFields
}

func (f *filter) hash(_ *event.Event, v event.Value, s *edit.Scratch) event.Value {
	s.Text = appendText(s.Text[:0], v)
	return f.method(v, s)
}

// concatenate spells fields as Logstash does, |name|value|name|value|, so that IDs carry over.
func (f *filter) concatenate(dst []byte, e *event.Event) []byte {
	if f.AllFields {
		for _, m := range sortedMembers(e.Get(event.Path{})) {
			dst = appendText(append(append(append(dst, '|'), m.key...), '|'), m.value)
		}
		return append(dst, '|')
	}
	for i, path := range f.paths {
		dst = appendText(append(append(append(dst, '|'), f.Fields[i]...), '|'), e.Get(path))
	}
	return append(dst, '|')
}

func appendText(dst []byte, v event.Value) []byte {
	switch {
	case v.Kind() <= event.Null:
		return dst
	case v.Kind() >= event.Array:
		return appendSorted(dst, v, 0)
	}
	return append(dst, v.Bytes()...)
}

// appendSorted appends JSON whose keys are in order, so that a sender's order does not matter. Each
// level reads all that is below it again, so the deepest stay as they are.
func appendSorted(dst []byte, v event.Value, depth int) []byte {
	const maxDepth = 16
	if v.Kind() < event.Array || depth == maxDepth {
		return v.AppendJSON(dst)
	}
	brackets, separator := "[]", ""
	if v.Kind() == event.Object {
		brackets = "{}"
	}
	dst = append(dst, brackets[0])
	for element := range v.Elements() {
		dst, separator = appendSorted(append(dst, separator...), element, depth+1), ","
	}
	for _, m := range sortedMembers(v) {
		dst = append(event.TextBytes(m.key).AppendJSON(append(dst, separator...)), ':')
		dst, separator = appendSorted(dst, m.value, depth+1), ","
	}
	return append(dst, brackets[1])
}

type member struct {
	key   []byte
	value event.Value
}

func sortedMembers(object event.Value) (members []member) {
	if text := object.Bytes(); object.Kind() == event.Object && len(text) > 16<<10 {
		// Growing step by step would leave several times the list's size as garbage.
		count := 0
		for range object.Members() {
			count++
		}
		members = make([]member, 0, count)
	}
	for key, value := range object.Members() {
		members = append(members, member{key, value})
	}
	slices.SortStableFunc(members, func(a, b member) int { return bytes.Compare(a.key, b.key) })
	return members
}
