package expression

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/expr-lang/expr/file"
)

var (
	wordComparison = regexp.MustCompile(`Identifier\("(eq|ne|lt|le|gt|ge|is|equals)"\)`)
	// failedConversion matches Go's message for a function's argument of the wrong type.
	failedConversion = regexp.MustCompile(`^interface conversion: interface \{\} is (.+), not (.+)$`)
)

// explain gives the remedy for the habits of other languages.
func explain(source string, err error) error {
	if strings.Contains(source, "=~") || strings.Contains(source, "!~") {
		return errors.New("write a matches `regexp` for =~, and a not matches `regexp` for !~")
	}
	message := withoutSnippet(err).Error()
	if strings.Contains(message, `Operator("=")`) {
		return errors.New("write == to compare")
	}
	for _, word := range []string{"AND", "OR", "NOT", "IN"} {
		if strings.Contains(message, `Identifier("`+word+`")`) {
			return fmt.Errorf("write %s in lower case", strings.ToLower(word))
		}
	}
	if advice := syntaxAdvice(source, message); advice != "" {
		return errors.New(advice)
	}
	return err
}

// syntaxAdvice returns what to write in place of the token that the parser's message names, or "".
func syntaxAdvice(source, message string) string {
	switch {
	case strings.ContainsAny(message, "“”‘’"):
		return `it has typographic quotes: write straight ones, " or '`
	case strings.Contains(message, `Operator(">")`) && strings.Contains(source, "<>"):
		return "write != for <>"
	case strings.Contains(message, `Operator("&")`):
		return "write and for &"
	case strings.Contains(message, `Operator(",")`) && strings.Contains(source, "in ("):
		return `write a list in square brackets, as in level in ["a", "b"]`
	case strings.Contains(message, `Number(".`):
		return "put an address or a version in quotes"
	case wordComparison.MatchString(message):
		return "write ==, !=, <, <=, > or >= to compare"
	}
	return ""
}

// explainTypes gives the remedy for not a == "b", which compares a boolean with text.
func explainTypes(source string, err error) error {
	negates := strings.Contains(source, "not ") || strings.Contains(strings.ReplaceAll(source, "!=", ""), "!")
	if negates && strings.Contains(withoutSnippet(err).Error(), "mismatched types bool and") {
		return fmt.Errorf("%w: not applies only to the value after it, so write not (a == b)", withoutSnippet(err))
	}
	return err
}

// withoutSnippet drops the excerpt from one of expr's errors: it would show the respelled source.
func withoutSnippet(err error) error {
	if located, ok := errors.AsType[*file.Error](err); ok {
		return errors.New(inPlainWords(located.Message))
	}
	return err
}

// inPlainWords replaces a message about Go's types with one about the values of events.
func inPlainWords(message string) string {
	types := failedConversion.FindStringSubmatch(message)
	if types == nil {
		return message
	}
	return fmt.Sprintf("a value is %s, where %s is needed", describeType(types[1]), describeType(types[2]))
}

func describeType(goType string) string {
	switch {
	case goType == "nil":
		return "missing or null"
	case goType == "string":
		return "text"
	case goType == "bool":
		return "true or false"
	case strings.HasPrefix(goType, "int"):
		return "a number"
	case strings.HasPrefix(goType, "float"):
		return "a decimal number"
	case strings.HasPrefix(goType, "[]"):
		return "a list"
	case strings.HasPrefix(goType, "map["):
		return "an object"
	}
	return goType
}
