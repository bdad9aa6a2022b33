//go:build ruleguard

// Package lint holds the project's own lint rules, which golangci-lint runs through gocritic.
package lint

import "github.com/quasilyte/go-ruleguard/dsl"

// hiddenEffect keeps side effects out of the head of an if or a switch. The head may declare
// variables, or assign the error that it tests.
func hiddenEffect(m dsl.Matcher) {
	m.Match(`if $init; $cond { $*_ }`, `if $init; $cond { $*_ } else { $*_ }`, `if $init; $cond { $*_ } else if $*_ { $*_ }`).
		Where(!m["init"].Text.Matches(`^[\w, ]+ := `) &&
			!(m["init"].Text.Matches(`^([^=]+, )?err = `) && m["cond"].Text == "err != nil")).
		At(m["init"]).
		Report(`this if hides a side effect: give it a statement of its own`)

	m.Match(`switch $init; { $*_ }`, `switch $init; $_ { $*_ }`).
		Where(!m["init"].Text.Matches(`^[\w, ]+ := `)).
		At(m["init"]).
		Report(`this switch hides a side effect: give it a statement of its own`)
}
