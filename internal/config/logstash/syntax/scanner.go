package syntax

import (
	"fmt"
	"sort"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/pipeline/pipeline/internal/config"
)

// scanner reads the files of a config as one text, since a block may begin in one and end in another.
// After the first fault it stands at the end of the text, so that every loop ends.
type scanner struct {
	text  string
	at    int
	files []fileStart
	err   error
	// last is the position that was asked for last, at the offset counted, so that lines are counted once.
	last    config.Position
	counted int
}

type fileStart struct {
	name   string
	offset int
}

func newScanner(files []File) scanner {
	var s scanner
	var text strings.Builder
	for i, file := range files {
		if i > 0 {
			text.WriteByte('\n')
		}
		s.files = append(s.files, fileStart{file.Name, text.Len()})
		text.WriteString(strings.ReplaceAll(strings.TrimPrefix(file.Text, "\ufeff"), "\r\n", "\n"))
	}
	s.text = text.String()
	return s
}

func (s *scanner) position() config.Position {
	next := sort.Search(len(s.files), func(i int) bool { return s.files[i].offset > s.at })
	file := s.files[next-1]
	if s.last.Line == 0 || s.counted < file.offset || s.counted > s.at {
		s.last = config.Position{File: file.name, Line: 1}
		s.counted = file.offset
	}
	s.last.Line += strings.Count(s.text[s.counted:s.at], "\n")
	s.last.Offset = s.at - file.offset
	s.counted = s.at
	return s.last
}

func (s *scanner) failAt(position config.Position, format string, args ...any) {
	if s.err == nil {
		s.err = config.Diagnostic{Position: position, Message: fmt.Sprintf(format, args...)}
	}
	s.at = len(s.text)
}

// expected fails at what comes next. It shows no quoted text, which may be a secret.
func (s *scanner) expected(what string) {
	found := "the end of the config"
	switch next := s.peek(); {
	case next == '"' || next == '\'':
		found = "quoted text"
	case isNameByte(next):
		start := s.at
		word := s.word()
		s.at = start
		found = strconv.Quote(word[:min(len(word), 40)])
	case !s.ended():
		found = fmt.Sprintf("%.1q", s.rest())
	}
	s.failAt(s.position(), "expected %s, and found %s", what, found)
}

func (s *scanner) rest() string { return s.text[s.at:] }

func (s *scanner) ended() bool { return s.at == len(s.text) }

// peek skips white space and comments, and returns the next byte, or 0 at the end.
func (s *scanner) peek() byte {
	for ; !s.ended(); s.at++ {
		switch c := s.text[s.at]; c {
		case ' ', '\t', '\r', '\n':
		case '#':
			comment, _, _ := strings.Cut(s.rest(), "\n")
			s.at += len(comment) - 1
		default:
			return c
		}
	}
	return 0
}

// accept takes a token if it comes next.
func (s *scanner) accept(token string) bool {
	s.peek()
	found := strings.HasPrefix(s.rest(), token)
	if found {
		s.at += len(token)
	}
	return found
}

// acceptAny takes the first of the tokens that comes next, and returns it or "".
func (s *scanner) acceptAny(tokens ...string) string {
	for _, token := range tokens {
		if s.accept(token) {
			return token
		}
	}
	return ""
}

func (s *scanner) expect(token string) {
	if !s.accept(token) {
		s.expected(strconv.Quote(token))
	}
}

// closes takes the token that ends what was opened at a position, and reports whether that is over.
func (s *scanner) closes(token string, opened config.Position) bool {
	if s.accept(token) {
		return true
	}
	if s.ended() {
		s.failAt(opened, "what opens here has no closing %q: check the brackets and quotes that follow", token)
	}
	return s.ended()
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isNameByte(c byte) bool { return isDigit(c) || c|0x20-'a' < 26 || c == '_' || c == '-' }

func (s *scanner) span(in func(byte) bool) string {
	start := s.at
	for !s.ended() && in(s.text[s.at]) {
		s.at++
	}
	return s.text[start:s.at]
}

func (s *scanner) word() string { return s.span(isNameByte) }

// delimited reads from the delimiter that comes next to its match. A backslash keeps a delimiter from
// ending the text, and stays in it. It does nothing else, so it cannot escape another backslash.
func (s *scanner) delimited() string {
	rest := s.rest()
	for i := 1; i < len(rest); i++ {
		if rest[i] == rest[0] && rest[i-1] != '\\' {
			if !utf8.ValidString(rest[1:i]) {
				s.failAt(s.position(), "this text is not UTF-8: save the file as UTF-8")
				return ""
			}
			s.at += i + 1
			return rest[1:i]
		}
	}
	s.failAt(s.position(), "the text that opens here has no closing %c", rest[0])
	return ""
}

// number reads a number, and spells it as Ruby would print it.
func (s *scanner) number() string {
	sign := s.acceptAny("-")
	digits := s.span(isDigit)
	if digits == "" {
		s.expected("a number")
		return ""
	}
	text := sign + strings.TrimLeft(digits[:len(digits)-1], "0") + digits[len(digits)-1:]
	if !strings.HasPrefix(s.rest(), ".") {
		return text
	}
	s.at++
	fraction := strings.TrimRight(s.span(isDigit), "0")
	if fraction == "" {
		fraction = "0"
	}
	return text + "." + fraction
}
