package configtest

import (
	"fmt"
	"io"

	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/internal/engine/chain"
	"github.com/pipeline/pipeline/internal/lang/ruby"
)

// runScriptTests runs the test blocks in the script files of a pipeline's ruby filters. A file that several
// filters use is reported once.
func runScriptTests(p *config.Pipeline, out io.Writer) (passed, failed int, err error) {
	reported := map[ruby.Expectation]bool{}
	for _, f := range chain.Leaves(p.Filters) {
		script, ok := f.Instance.(interface {
			RunTests() ([]ruby.Expectation, error)
		})
		if !ok {
			continue
		}
		outcomes, err := script.RunTests()
		if err != nil {
			return passed, failed, err
		}
		for _, outcome := range outcomes {
			switch {
			case reported[outcome]:
			case outcome.Failure == "":
				passed++
				fmt.Fprintf(out, "ok    %s: %s\n", p.Name, outcome.Name)
			default:
				failed++
				fmt.Fprintf(out, "FAIL  %s: %s (%s:%d)\n        %s\n", p.Name, outcome.Name, outcome.File, outcome.Line, outcome.Failure)
			}
			reported[outcome] = true
		}
	}
	return passed, failed, nil
}
