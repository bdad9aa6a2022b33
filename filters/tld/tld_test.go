package tld

import (
	"testing"

	"github.com/pipeline/pipeline/filters/internal/filtertest"
)

func TestSplit(t *testing.T) {
	const inPlace = `target = "message"`
	cases := []filtertest.Row{
		{"a subdomain", inPlace, `A.b.Example.co.uk.`,
			`{"message":{"tld":"co.uk","top_level_domain":"co.uk","sld":"example","domain":"example.co.uk","trd":"a.b","subdomain":"a.b.example.co.uk"}}`},
		{"a suffix that is not ASCII", inPlace, `пример.рф`,
			`{"message":{"tld":"рф","top_level_domain":"рф","sld":"пример","domain":"пример.рф","trd":null,"subdomain":null}}`},
		{"a private suffix", inPlace, `me.github.io`,
			`{"message":{"tld":"github.io","top_level_domain":"github.io","sld":"me","domain":"me.github.io","trd":null,"subdomain":null}}`},
	}
	for _, name := range []string{"localhost", "box.invalidtld", "192.0.2.1", "co.uk", ".", "..", ".example.com", "https://example.com"} {
		cases = append(cases, filtertest.Row{name, inPlace, name, `{"message":"` + name + `"}`})
	}
	filtertest.CheckRows(t, Spec(), cases)
}
