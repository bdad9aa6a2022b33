package ruby

import (
	"net/url"
	"path"
	"strconv"
	"strings"
)

// uri is a URI or an Addressable::URI. It keeps its parts as they are written, which Go's URL does not, and
// never changes.
type uri struct {
	header
	text  string
	parts map[string]string // those that are present, by the names of their methods
	// lenient is for Addressable, which takes nearly anything.
	lenient bool
}

func (u *uri) measure(t *meter) { t.size += 8*objectSize + len(u.text) }

func (u *uri) className() string {
	switch scheme := u.parts["scheme"]; {
	case u.lenient:
		return "Addressable::URI"
	case scheme == "http" || scheme == "https":
		return "URI::" + strings.ToUpper(scheme)
	}
	return "URI::Generic"
}

func onlyOf(text, punctuation string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool {
		return r >= 0x80 || digitValue(byte(r)) >= 36 && !strings.ContainsRune(punctuation, r)
	})
}

func (m *machine) parseURI(v value, lenient bool) *uri {
	if u, ok := v.(*uri); ok {
		return u
	}
	s, ok := v.(*str)
	if !ok {
		m.raise("URI::InvalidURIError", "bad URI(is not URI?): %s", m.inspect(v))
	}
	m.charge(8*objectSize + len(s.s))
	m.scanRunes(len(s.s))
	u := &uri{text: strings.Clone(s.s), parts: map[string]string{}, lenient: lenient}
	u.split()
	switch {
	case u.valid():
	case lenient:
		m.raise("Addressable::URI::InvalidURIError", "Invalid URI: %s", m.inspect(s))
	default:
		m.raise("URI::InvalidURIError", "bad URI(is not URI?): %s", m.inspect(s))
	}
	return u
}

// split takes the text apart as RFC 3986 does.
func (u *uri) split() {
	// cut returns what comes before the separator, and names what comes after it.
	cut := func(text, separator, name string) string {
		before, after, found := strings.Cut(text, separator)
		if found {
			u.parts[name] = after
		}
		return before
	}
	rest := cut(cut(u.text, "#", "fragment"), "?", "query")
	if scheme, after, found := strings.Cut(rest, ":"); found && scheme != "" && !strings.Contains(scheme, "/") {
		if !u.lenient {
			scheme = strings.ToLower(scheme)
		}
		u.parts["scheme"], rest = scheme, after
	}
	if after, found := strings.CutPrefix(rest, "//"); found {
		authority, _, _ := strings.Cut(after, "/")
		u.parts["authority"], rest = authority, after[len(authority):]
		if at := strings.LastIndexByte(authority, '@'); at >= 0 {
			u.parts["userinfo"], authority = authority[:at], authority[at+1:]
			u.parts["user"] = cut(u.parts["userinfo"], ":", "password")
		}
		if colon := strings.LastIndexByte(authority, ':'); colon > strings.LastIndexByte(authority, ']') {
			u.parts["port"], authority = authority[colon+1:], authority[:colon]
		}
		if authority != "" || u.lenient {
			u.parts["host"] = authority
		}
	}
	u.parts["path"] = rest
}

func (u *uri) valid() bool {
	const allowed = "-._~!$&'()*+,;=:@/%"
	scheme, hasScheme := u.parts["scheme"]
	if hasScheme && (!isLetter(scheme[0]) || !onlyOf(scheme, "+-.")) || strings.Trim(u.parts["port"], "0123456789") != "" {
		return false
	}
	if u.lenient {
		return !strings.ContainsAny(u.parts["host"], "<>{}\"\\"+spaces) && (!hasScheme || u.parts["host"]+u.parts["path"] != "")
	}
	_, err := url.PathUnescape(u.parts["path"])
	return err == nil && examine(u.text) == onlyASCII &&
		onlyOf(u.parts["authority"], allowed+"[]") && onlyOf(u.parts["path"], allowed) && onlyOf(u.parts["fragment"], allowed+"?")
}

func (u *uri) port(fallback bool) value {
	if port, err := strconv.Atoi(u.parts["port"]); err == nil {
		return port
	}
	port, known := map[string]int{"http": 80, "https": 443, "ws": 80, "wss": 443, "ftp": 21, "ldap": 389, "ldaps": 636}[u.parts["scheme"]]
	return orNil(port, known && fallback)
}

func (m *machine) joinURIs(base value, references []value) value {
	for _, reference := range references {
		from, fromErr := url.Parse(m.parseURI(base, false).text)
		to, toErr := url.Parse(m.parseURI(reference, false).text)
		if fromErr != nil || toErr != nil {
			m.raise("URI::InvalidURIError", "cannot join %s to %s", m.toS(reference), m.toS(base))
		}
		base = m.str(from.ResolveReference(to).String())
	}
	return m.parseURI(base, false)
}

func uriDefs() []def[*uri] {
	defs := []def[*uri]{
		{"to_s", 0, 0, reads, func(m *machine, u *uri, _ call) value { return m.shared(u.text, utf8Encoding) }},
		{"==", 1, 1, reads, func(m *machine, u *uri, c call) value { return is[*uri](c.args[0]) && m.toS(c.args[0]) == u.text }},
		{"port", 0, 0, reads, func(_ *machine, u *uri, _ call) value { return u.port(!u.lenient) }},
		{"hostname", 0, 0, reads, func(m *machine, u *uri, _ call) value {
			host, found := u.parts["host"]
			return orNil(m.shared(strings.Trim(host, "[]"), utf8Encoding), found)
		}},
		{"absolute?", 0, 0, reads, func(_ *machine, u *uri, _ call) value { return u.parts["scheme"] != "" }},
		{"relative?", 0, 0, reads, func(_ *machine, u *uri, _ call) value { return u.parts["scheme"] == "" }},
		{"request_uri", 0, 0, reads, func(m *machine, u *uri, _ call) value {
			target := "/" + strings.TrimPrefix(u.parts["path"], "/")
			if query, found := u.parts["query"]; found {
				target += "?" + query
			}
			return m.str(target)
		}},
		{"+ merge join", 1, 1, reads, func(m *machine, u *uri, c call) value { return m.joinURIs(u, c.args) }},
	}
	for name := range strings.FieldsSeq("scheme authority userinfo user password host path query fragment") {
		defs = append(defs, def[*uri]{name, 0, 0, reads, func(m *machine, u *uri, _ call) value {
			part, found := u.parts[name]
			return orNil(m.shared(part, utf8Encoding), found)
		}})
	}
	return defs
}

func (l *library) addURI() {
	const componentSafe, uriSafe = "-._~", "-._~!*'();/?:@&=+$,[]"
	generic := l.class("URI::Generic", l.object, l.module("URI"))
	l.class("URI::HTTPS", l.class("URI::HTTP", generic))
	define(l, generic, uriDefs())
	parse := func(m *machine, _ value, c call) value { return m.parseURI(c.args[0], false) }
	l.functions("Kernel", []def[value]{{"URI", 1, 1, reads, parse}})
	l.functions("URI", []def[value]{
		{"parse", 1, 1, reads, parse},
		{"join", 1, many, reads, func(m *machine, _ value, c call) value { return m.joinURIs(c.args[0], c.args[1:]) }},
		{"encode_www_form_component", 1, 1, reads, encoder(formSafe, true)},
		{"encode_www_form", 1, 1, reads, (*machine).encodeForm},
		{"decode_www_form_component", 1, 1, reads, func(m *machine, _ value, c call) value {
			decoded, valid := m.percentDecode(m.text(c.args[0]), true)
			if !valid {
				m.raise("ArgumentError", "invalid %%-encoding (%s)", m.text(c.args[0]))
			}
			return decoded
		}},
		{"decode_www_form", 1, 1, reads, func(m *machine, _ value, c call) value {
			return m.decodeForm(m.text(c.args[0]), func() value { return m.str("") })
		}},
	})
	l.setConstant("URI::DEFAULT_PARSER", l.singleton("URI::Parser", []def[value]{
		{"parse", 1, 1, reads, parse},
		{"escape", 1, 1, reads, encoder(uriSafe, false)},
		{"unescape", 1, 1, reads, decoder(false)},
	}))
	l.classes["URI::Parser"].extensible = true
	l.functions("ERB::Util", []def[value]{{"url_encode", 1, 1, reads, encoder(componentSafe, false)}})
	l.addAddressable()
}

func (l *library) addAddressable() {
	l.functions("Addressable::URI", []def[value]{
		{"parse", 1, 1, reads, func(m *machine, _ value, c call) value {
			if c.args[0] == nil {
				return nil
			}
			return m.parseURI(c.args[0], true)
		}},
		{"unencode unescape", 1, 1, reads, decoder(false)},
	})
	define(l, l.classes["Addressable::URI"], append(uriDefs(), []def[*uri]{
		{"inferred_port", 0, 0, reads, func(_ *machine, u *uri, _ call) value { return u.port(true) }},
		{"basename", 0, 0, reads, func(m *machine, u *uri, _ call) value { return m.str(u.basename()) }},
		{"extname", 0, 0, reads, func(m *machine, u *uri, _ call) value { return m.str(extname(u.basename())) }},
		{"query_values", 0, 0, reads, func(m *machine, u *uri, _ call) value {
			query, found := u.parts["query"]
			return orNil(m.toHash(m.decodeForm(query, func() value { return nil }), call{}), found)
		}},
	}...))
}

// basename leaves out parameters such as ;jsessionid=1.
func (u *uri) basename() string {
	if u.parts["path"] == "" {
		return ""
	}
	name, _, _ := strings.Cut(path.Base(u.parts["path"]), ";")
	return name
}
