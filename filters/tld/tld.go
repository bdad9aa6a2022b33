// Package tld splits a domain name at its public suffix.
package tld

import (
	"strings"
	"unicode/utf8"

	"golang.org/x/net/idna"
	"golang.org/x/net/publicsuffix"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/filters/internal/shape"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/plugins/sdk"
)

type config struct {
	Field  event.Path `toml:"field" default:"message" help:"The field that holds the name. An event without a name under a public suffix is left alone."`
	Target event.Path `toml:"target" default:"tld" help:"The field to replace with the parts."`
	edit.SuccessSettings
	TagOnFailure []string `toml:"tag_on_failure" default:"_tldfailure" help:"The tags of an event whose target cannot be set."`
}

// Spec describes the tld filter.
func Spec() sdk.Spec[sdk.Filter] {
	return sdk.NewSpec("tld", "Splits a domain name by the Public Suffix List, of which a copy is built in.", build)
}

func build(c config) (sdk.Filter, error) {
	parts := shape.New(c.Target, [][]string{{"tld"}, {"top_level_domain"}, {"sld"}, {"domain"}, {"trd"}, {"subdomain"}})
	success, err := c.Success()
	return edit.Func(func(e *event.Event, s *edit.Scratch) {
		const longest = 1024 // a name has 253 bytes at most, once it is in ASCII
		v := e.Get(c.Field)
		if v.Kind() != event.String || len(v.Bytes()) > longest {
			return
		}
		values, ok := split(v.String())
		switch {
		case !ok:
		case e.Set(c.Target, parts.Object(values[:]).Value):
			success.Apply(e, s)
		default:
			edit.FailToSet(e, c.Target, c.TagOnFailure)
		}
	}), err
}

func split(name string) (values [6]event.Value, ok bool) {
	name = strings.ToLower(strings.TrimSuffix(strings.TrimSpace(name), "."))
	if strings.HasPrefix(name, ".") || strings.Contains(name, "://") {
		return values, false
	}
	suffix := suffixOf(name)
	if suffix == "" || suffix == name {
		return values, false
	}
	rest := name[:len(name)-len(suffix)-1]
	dot := strings.LastIndexByte(rest, '.')
	values = [6]event.Value{event.Text(suffix), event.Text(suffix), event.Text(rest[dot+1:]), event.Text(name[dot+1:]), event.Nil(), event.Nil()}
	if dot >= 0 {
		values[4] = event.Text(rest[:dot])
		values[5] = event.Text(name)
	}
	return values, true
}

// suffixOf returns the public suffix as the name spells it, or "" if the list has none for it.
func suffixOf(name string) string {
	ascii := name
	if strings.ContainsFunc(name, func(r rune) bool { return r >= utf8.RuneSelf }) {
		ascii, _ = idna.Punycode.ToASCII(name)
	}
	suffix, icann := publicsuffix.PublicSuffix(ascii)
	labels := strings.Count(suffix, ".") + 1
	if !icann && labels == 1 {
		return ""
	}
	start := len(name)
	for ; labels > 0 && start >= 0; labels-- {
		start = strings.LastIndexByte(name[:start], '.')
	}
	return name[start+1:]
}
