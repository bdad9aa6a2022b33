// Package rubytest has examples of Ruby with their results. The interpreter's tests check them against
// ours, and an integration test against the real one.
package rubytest

import (
	"embed"
	"fmt"
	"strings"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/lang/ruby"
	"github.com/pipeline/pipeline/plugins/sdk"
)

//go:embed cases
var files embed.FS

// Case is some lines of a file in cases, the last of which ends in "#=> " and the result.
type Case struct {
	Place, Code string
	// Want is what inspect gives for the value, or "raises" and the class of the exception.
	Want string
}

// Cases returns them all.
func Cases() (all []Case) {
	entries, _ := files.ReadDir("cases") // they are embedded
	for _, entry := range entries {
		text, _ := files.ReadFile("cases/" + entry.Name())
		code := ""
		for i, line := range strings.Split(string(text), "\n") {
			before, want, ends := strings.Cut(line, " #=> ")
			code += before + "\n"
			if ends {
				all = append(all, Case{fmt.Sprintf("%s:%d", entry.Name(), i+1), code, want})
				code = ""
			}
		}
	}
	return all
}

// Evaluate returns what our interpreter makes of code, in the form of [Case.Want].
func Evaluate(code string) (string, error) {
	p := ruby.NewProgram(ruby.DefaultLimits())
	text := "event.set('result', begin; begin; " + code + "\nend.inspect; rescue => e; \"raises #{e.class}\"; end)"
	script := p.Compile(ruby.Source{File: "case", Line: 1, Text: text}, "event")
	if faults := p.Check(); len(faults) > 0 {
		return "", faults[0]
	}
	if err := p.Open(sdk.Env{}); err != nil {
		return "", err
	}
	defer p.Close()
	e := event.New()
	err := script.Run(e)
	return e.Get(event.PathOf("result")).String(), err
}
