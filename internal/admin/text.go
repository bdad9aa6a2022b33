package admin

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// Printable escapes what a terminal would act on: control characters, and the marks that reorder
// text. It does so as JSON does, so a line of JSON keeps its meaning.
func Printable(text string) string {
	acts := func(r rune) bool {
		return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) || r == '\u2028' || r == '\u2029' || r == utf8.RuneError
	}
	if !strings.ContainsFunc(text, acts) {
		return text
	}
	var b strings.Builder
	for _, r := range text {
		if acts(r) {
			fmt.Fprintf(&b, `\u%04x`, r)
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// Count spells a number of things: "1 event", "12,000 events".
func Count(n int64, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	if stem, ok := strings.CutSuffix(thing, "y"); ok {
		thing = stem + "ie"
	}
	return grouped(n) + " " + thing + "s"
}

// Agree returns the words that go with a count: one if it is 1, and otherwise several.
func Agree(n int64, one, several string) string {
	if n == 1 {
		return one
	}
	return several
}

// times spells how often: "once", "4 times".
func times(n int64) string { return Agree(n, "once", Count(n, "time")) }

// latest spells when the last of n things happened.
func latest(n int64, ago time.Duration) string {
	return Agree(n, "", "the latest ") + span(ago) + " ago"
}

func grouped(n int64) string {
	digits := strconv.FormatInt(n, 10)
	for i := len(digits) - 3; i > 0 && digits[i-1] != '-'; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// span spells a duration in its two largest units.
func span(d time.Duration) string {
	switch s := int(d.Seconds()); {
	case s < 1:
		return fmt.Sprintf("%dms", d.Milliseconds())
	case s < 60:
		return fmt.Sprintf("%ds", s)
	case s < 3600:
		return fmt.Sprintf("%dm%02ds", s/60, s%60)
	case s < 86400:
		return fmt.Sprintf("%dh%02dm", s/3600, s%3600/60)
	default:
		return fmt.Sprintf("%dd%02dh", s/86400, s%86400/3600)
	}
}

// brief spells a short duration to two digits.
func brief(d time.Duration) string {
	unit := time.Nanosecond
	for d >= 100*unit {
		unit *= 10
	}
	return d.Round(unit).String()
}

// foreign is an excerpt that leaves backquotes to the commands around it.
func foreign(text string) string { return strings.ReplaceAll(excerpt(text), "`", "'") }

// quotedAnswer matches what an output has quoted of its destination's answer, whose end may have been cut off.
var quotedAnswer = regexp.MustCompile(` "(?:[^"\\]|\\.)*("|\\?$)`)

var quotedEscapes = strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\n`, " ", `\r`, " ", `\t`, " ")

// unescapeAnswer shows the answer in an output's error as the destination sent it. An answer that has
// quotes of its own, as JSON does, loses the pair around it.
func unescapeAnswer(reason string) string {
	return quotedAnswer.ReplaceAllStringFunc(reason, func(quoted string) string {
		if strings.Contains(quoted, `\"`) {
			end := quotedAnswer.FindStringSubmatch(quoted)[1]
			quoted = " " + quoted[len(` "`):len(quoted)-len(end)]
		}
		return quotedEscapes.Replace(quoted)
	})
}

// excerpt bounds text from outside, such as a destination's answer, and keeps it on one line.
func excerpt(text string) string {
	const most = 400
	if len(text) > most {
		text = strings.ToValidUTF8(text[:most], "") + "…"
	}
	return Printable(strings.Join(strings.Fields(text), " "))
}
