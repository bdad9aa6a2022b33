package expression

import (
	"slices"
	"strconv"
	"strings"
)

// spellFields rewrites the field names that expr cannot read, @name and [a][b], as members of $env.
func spellFields(source string) string {
	var out strings.Builder
	afterOperand := false // there, a bracket is an index
	for rest := source; rest != ""; {
		n, c := 1, rest[0]
		switch {
		case c == '"' || c == '\'' || c == '`':
			n, afterOperand = quotedLength(rest), true
		case c == '@' || c == '.' && strings.HasPrefix(rest, ".@"):
			if c == '.' {
				rest = rest[1:]
			} else {
				out.WriteString("$env")
			}
			n = 1 + wordLength(rest[1:])
			out.WriteString("[" + strconv.Quote(rest[:n]) + "]")
			rest, afterOperand = rest[n:], true
			continue
		case c == '[' && !afterOperand && startsReference(rest):
			out.WriteString("$env")
			for key := bracketedKey(rest); key != ""; key = bracketedKey(rest) {
				out.WriteString("[" + strconv.Quote(key) + "]")
				rest = rest[len(key)+2:]
			}
			afterOperand = true
			continue
		case wordLength(rest) > 0:
			n = wordLength(rest)
			afterOperand = !isOperatorWord(rest[:n]) || strings.HasSuffix(out.String(), ".")
		case c > ' ':
			afterOperand = strings.IndexByte(")]}#.", c) >= 0
		}
		out.WriteString(rest[:n])
		rest = rest[n:]
	}
	return out.String()
}

func isOperatorWord(word string) bool {
	return slices.Contains([]string{"and", "or", "not", "in", "if", "else", "matches", "contains", "startsWith", "endsWith"}, word)
}

// startsReference tells [tags] from a list of one constant, such as [1] or [true].
func startsReference(text string) bool {
	key := bracketedKey(text)
	_, notNumber := strconv.ParseFloat(key, 64)
	return key != "" && notNumber != nil && key != "true" && key != "false" && key != "nil"
}

// bracketedKey returns the key of a leading [key], or "".
func bracketedKey(text string) string {
	if !strings.HasPrefix(text, "[") {
		return ""
	}
	for i := 1; i < len(text); i++ {
		if text[i] == ']' {
			return text[1:i]
		}
		if !isWordByte(text[i]) && strings.IndexByte("@-.", text[i]) < 0 {
			break
		}
	}
	return ""
}

func isWordByte(c byte) bool {
	return c|0x20-'a' < 26 || c-'0' < 10 || c == '_' || c == '$' || c >= 0x80
}

func wordLength(text string) (n int) {
	for n < len(text) && isWordByte(text[n]) {
		n++
	}
	return n
}

func quotedLength(text string) int {
	for i := 1; i < len(text); i++ {
		if text[i] == text[0] {
			return i + 1
		}
		if text[i] == '\\' && text[0] != '`' {
			i++
		}
	}
	return len(text)
}
