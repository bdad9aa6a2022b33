package dictionary

import (
	"slices"

	"golang.org/x/text/unicode/norm"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/lang/regex"
)

// An accented letter is one character in Unicode's form NFC, and a letter and an accent in NFD, as macOS and
// some editors save it. They look the same. So text that is not found as it is gets another try in each
// form that the keys use.

// maxNormalizedSize bounds the copy that a lookup may make. Longer text is only compared as it is.
const maxNormalizedSize = 4 << 10

// noteForm records the form of a key that is spelled differently in the other one.
func (d *Dictionary) noteForm(key []byte) {
	isComposed, isDecomposed := norm.NFC.IsNormal(key), norm.NFD.IsNormal(key)
	form := norm.NFC
	if isDecomposed {
		form = norm.NFD
	}
	if isComposed != isDecomposed && !slices.Contains(d.forms, form) {
		d.forms = append(d.forms, form)
	}
}

func (d *Dictionary) findInOtherForm(key []byte, m *regex.Matcher) event.Value {
	for _, form := range d.forms {
		if len(key) > maxNormalizedSize || form.QuickSpan(key) == len(key) {
			continue
		}
		if value := d.findAsWritten(form.Append(nil, key...), m); value.Exists() {
			return value
		}
	}
	return event.Value{}
}
