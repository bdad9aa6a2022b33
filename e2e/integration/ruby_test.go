//go:build integration

package integration

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"testing"

	"github.com/pipeline/pipeline/internal/lang/ruby/rubytest"
)

// rubyOracle reads a list of snippets, and prints the list of their results.
const rubyOracle = `
%w[base64 bigdecimal bigdecimal/util cgi csv date digest erb ipaddr json openssl ostruct resolv securerandom set socket time
   uri yaml zlib].each { |name| require name }
def result(code)
  eval(code, TOPLEVEL_BINDING.dup).inspect
rescue => e
  "raises #{e.class}"
end
puts JSON.generate(JSON.parse(STDIN.read).map { |code| result(code) })
`

func TestRubyAgreesWithTheRealOne(t *testing.T) {
	t.Parallel()
	cases := rubytest.Cases()
	var snippets []string
	for _, c := range cases {
		snippets = append(snippets, c.Code)
	}
	input, err := json.Marshal(snippets)
	if err != nil {
		t.Fatal(err)
	}
	command := exec.CommandContext(t.Context(), "ruby", "-W0", "-e", rubyOracle)
	command.Env = append(os.Environ(), "LC_ALL=C.UTF-8")
	command.Stdin = bytes.NewReader(input)
	command.Stderr = os.Stderr
	output, err := command.Output()
	if err != nil {
		t.Fatal(err)
	}
	var results []string
	if err := json.Unmarshal(output, &results); err != nil || len(results) != len(cases) || len(cases) == 0 {
		t.Fatalf("%d results for %d cases: %v", len(results), len(cases), err)
	}
	for i, c := range cases {
		ours, err := rubytest.Evaluate(c.Code)
		if err != nil || ours != results[i] || c.Want != results[i] {
			t.Errorf("%s: %v\n    ruby %s\n    ours %s\nrecorded %s", c.Place, err, results[i], ours, c.Want)
		}
	}
}
