package xml

import (
	"encoding/xml"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

var (
	errTooDeep     = errors.New("the elements are nested too deeply")
	errNoElement   = errors.New("the text has no element")
	errTextOutside = errors.New("there is text outside the root element")
	errSecondRoot  = errors.New("there is a second root element")
	errNotOpened   = errors.New("an end tag has no start tag")
	errNotClosed   = errors.New("an element is not closed")
)

// fault is what first went wrong in a document, if err is not nil.
type fault struct {
	err    error
	offset int   // in the text
	open   *node // the innermost element that was open there
}

// describe says where the fault is in the text that was parsed, and what it is.
func (f fault) describe(text string) string {
	before := text[:f.offset]
	line := 1 + strings.Count(before, "\n")
	column := 1 + utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:])
	problem := f.err.Error()
	if syntax, ok := errors.AsType[*xml.SyntaxError](f.err); ok {
		problem = syntax.Msg
	} else if errors.Is(f.err, errNotClosed) {
		problem = "<" + f.open.qualifiedName() + "> is not closed"
	}
	return fmt.Sprintf("line %d, column %d: %.200s", line, column, problem)
}
