// Package regex matches the regular expressions of configs, with captures, nearly always in time
// linear in the text and at a few cycles a byte.
//
// There are two dialects. [Compile] respells that of TOML configs for Go's regexp/syntax to parse.
// [CompileRuby] has a parser of its own for all of Ruby's. Matches are leftmost, and of those the one
// that a backtracking engine meets first.
//
// What cannot be matched in linear time, such as a backreference, goes to a backtracking library under
// a limit. Even then a linear program that matches somewhat more runs first, and turns most texts away.
//
// # Threads and lineages
//
// A position in the text has a list of threads, in order of preference. Threads that have passed
// the same capture marks at the same places share a lineage. A step consumes one character, and
// yields the next threads and a link for each of their lineages: which lineage it came from, and
// the marks it passed just now. Assertions are decided within the step, which knows the character
// it consumes and a few facts about the one before. That is also why lookaround sees one character.
//
// # Two ways to run
//
// Steps depend on nothing else, so they are remembered as the edges of a DFA, built as texts need
// them and shared by all goroutines. A scan follows edges and notes those whose links matter; on a
// match, walking the notes backwards along the winner's lineage gives the captures. A state that
// loops on nearly every byte, as in `.*?"`, is left 8 or 16 bytes at a time.
//
// All DFAs share an amount of memory, and some are evicted when it is used up. A search that loses its
// DFA that way, or takes too many notes, steps through the text without one.
package regex
