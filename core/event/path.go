package event

import (
	"fmt"
	"slices"
	"strings"
)

const (
	messageKey   = "message"
	tagsKey      = "tags"
	timestampKey = "@timestamp"
	metadataKey  = "@metadata"
)

// Path names a field. The zero Path names the whole event.
type Path struct {
	keys []string // as the insides of JSON strings
}

// ParsePath reads a.b, or [a][b], whose keys may hold dots. A key that is a number also picks an
// array's element when reading, from the end if negative.
func ParsePath(text string) (Path, error) {
	// Logstash would expand it, so taking it literally would be a silent surprise.
	if strings.Contains(text, "%{") {
		return Path{}, fmt.Errorf("%q: a field's name cannot be a template", text)
	}
	keys := strings.Split(text, ".")
	if inside, ok := strings.CutPrefix(text, "["); ok && strings.HasSuffix(inside, "]") {
		keys = strings.Split(inside[:len(inside)-1], "][")
	}
	for _, key := range keys {
		if key == "" || strings.ContainsAny(key, "[]") {
			return Path{}, fmt.Errorf("%q is not a field name: write a.b or [a][b]", text)
		}
	}
	if len(keys) > maxDepth {
		return Path{}, fmt.Errorf("a field name may be at most %d levels deep", maxDepth)
	}
	return PathOf(keys...), nil
}

// PathOf returns the path through the given keys, which may hold any text.
func PathOf(keys ...string) Path {
	return Path{}.Child(keys...)
}

// Child returns the path that goes on from p through the given keys.
func (p Path) Child(keys ...string) Path {
	all := slices.Clip(p.keys)
	for _, key := range keys {
		all = append(all, string(appendEscaped(nil, []byte(key))))
	}
	return Path{keys: all}
}

// Keys returns the keys that the path goes through.
func (p Path) Keys() []string {
	keys := make([]string, len(p.keys))
	for i, key := range p.keys {
		keys[i] = string(appendUnescaped(nil, []byte(key)))
	}
	return keys
}

// IsZero reports whether the path names the whole event.
func (p Path) IsZero() bool { return len(p.keys) == 0 }

// String returns the path as [ParsePath] reads it.
func (p Path) String() string {
	keys := p.Keys()
	if slices.ContainsFunc(keys, func(key string) bool { return strings.Contains(key, ".") }) {
		return "[" + strings.Join(keys, "][") + "]"
	}
	return strings.Join(keys, ".")
}

// UnmarshalText lets a Path be a setting.
func (p *Path) UnmarshalText(text []byte) (err error) {
	*p, err = ParsePath(string(text))
	return err
}

func (p Path) is(key string) bool { return len(p.keys) == 1 && p.keys[0] == key }

func (p Path) under(key string) bool { return len(p.keys) > 0 && p.keys[0] == key }
