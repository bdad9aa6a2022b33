package regex

import (
	"bytes"
	"regexp/syntax"
	"slices"
	"unicode"
	"unicode/utf8"
)

// literals is the text that an expression's matches cannot do without.
type literals struct {
	// required are in every match, the longest first.
	required [][]byte
	// choices are for an [Index]. Every match has one of the literals of each choice, in one case or another.
	choices [][]string
}

const (
	maxRequired = 4
	maxChoices  = 12
	maxChoice   = 16 // literals in one
)

func findLiterals(tree *node) literals {
	var l literals
	for _, choice := range choicesOf(tree) {
		texts := make([]string, len(choice))
		for i, literal := range choice {
			texts[i] = literal.text
		}
		if len(choice) == 1 && !choice[0].anyCase {
			l.required = append(l.required, []byte(texts[0]))
		}
		if shortest(texts) >= shortestKey {
			l.choices = append(l.choices, texts)
		}
	}
	slices.SortStableFunc(l.required, func(a, b []byte) int { return len(b) - len(a) })
	slices.SortStableFunc(l.choices, func(a, b []string) int { return shortest(b) - shortest(a) })
	// Beside the longest, a literal of a byte or two is not worth looking for.
	kept := min(len(l.required), maxRequired)
	for kept > 1 && len(l.required[kept-1]) <= 2 {
		kept--
	}
	return literals{required: slices.Clone(l.required[:kept]), choices: slices.Clone(l.choices[:min(len(l.choices), maxChoices)])}
}

func shortest(texts []string) int {
	return len(slices.MinFunc(texts, func(a, b string) int { return len(a) - len(b) }))
}

type literal struct {
	text    string
	anyCase bool
}

// choicesOf returns lists of literals, such that every match has one from each list.
func choicesOf(n *node) (choices [][]literal) {
	switch {
	case n.Op == syntax.OpLiteral:
		return literalsOf(n)
	case n.Op == syntax.OpAlternate:
		return choiceAmong(n.Sub)
	case n.Op == syntax.OpConcat, n.Op == syntax.OpCapture, n.Op == syntax.OpPlus, n.Op == syntax.OpRepeat && n.Min > 0:
		for _, sub := range n.Sub {
			choices = append(choices, choicesOf(sub)...)
		}
	}
	return choices
}

// literalsOf cuts a literal at the characters that other bytes can match too, ASCII's cases aside.
func literalsOf(n *node) (choices [][]literal) {
	anyCase := n.Flags&syntax.FoldCase != 0
	isVague := func(r rune) bool {
		other := unicode.SimpleFold(r)
		return r == utf8.RuneError || anyCase && other != r && max(r, other, unicode.SimpleFold(other)) >= utf8.RuneSelf
	}
	for text := range bytes.FieldsFuncSeq([]byte(string(n.Rune)), isVague) {
		choices = append(choices, []literal{{string(text), anyCase}})
	}
	return choices
}

// choiceAmong joins the longest literal of each alternative, if each has a good one.
func choiceAmong(alternatives []*node) [][]literal {
	var joined []literal
	for _, alternative := range alternatives {
		var best literal
		for _, choice := range choicesOf(alternative) {
			if len(choice) == 1 && len(choice[0].text) > len(best.text) {
				best = choice[0]
			}
		}
		if len(best.text) < shortestKey+1 || len(joined) == maxChoice {
			return nil
		}
		joined = append(joined, best)
	}
	return [][]literal{joined}
}

// MayMatch is false for a text that lacks a literal that every match has. It builds no automaton, so it
// keeps a long list of expressions from filling the memory for those.
func (l *literals) MayMatch(text []byte) bool {
	for _, literal := range l.required {
		if !bytes.Contains(text, literal) {
			return false
		}
	}
	return true
}

func (l *literals) literalsSize() int {
	size := sizeOf(l.required) + sizeOf(l.choices)
	for _, literal := range l.required {
		size += cap(literal)
	}
	for _, choice := range l.choices {
		size += sizeOf(choice) + len(choice)*shortest(choice)
	}
	return size
}
