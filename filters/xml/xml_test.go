package xml

import (
	"strings"
	"testing"

	"github.com/pipeline/pipeline/filters/internal/filtertest"
	"github.com/pipeline/pipeline/internal/settings/settingstest"
)

const (
	only   = "remove = ['message']\n"
	whole  = only + "target = 'x'\nforce_array = false\n"
	order  = `<order id="7"><item sku="a">Pen &amp; ink</item><item sku="b">Pad</item><ship><city>Ulm</city></ship></order>`
	spaced = `<e:log xmlns:e="urn:e" xmlns="urn:d"><e:id>4</e:id><who e:role="x">kim</who></e:log>`
)

func TestStore(t *testing.T) {
	filtertest.CheckRows(t, Spec(), []filtertest.Row{
		{"lists", only + `target = "x"`, order, `{"x":{"id":"7","item":[{"sku":"a","content":"Pen & ink"},{"sku":"b","content":"Pad"}],"ship":[{"city":["Ulm"]}]}}`},
		{"as Windows saves it", whole, "\uFEFF<?xml version=\"1.1\" encoding=\"UTF-16\"?>\r\n<r>\r\n <a>1</a>\r\n</r>\r\n", `{"x":{"a":"1"}}`},
		{"pieces of text", whole, `<r><a>1<!-- c -->2<![CDATA[<3>]]></a>x &lt;<b>y</b>z</r>`, `{"x":{"a":"12<3>","b":"y","content":["x <","z"]}}`},
		{"empty elements", whole, `<r><a/><b> </b><c><d/></c><e k=""><f/></e></r>`, `{"x":{"e":{"k":"","f":null}}}`},
		{"empty elements, kept", whole + `suppress_empty = false`, `<r><a/><c><d/></c></r>`, `{"x":{"a":{},"c":{"d":{}}}}`},
		{"a DTD is passed over", whole, `<!DOCTYPE r SYSTEM "r.dtd"><r>a</r>`, `{"x":"a"}`},
	})
}

func TestXPath(t *testing.T) {
	find := func(expression string) string {
		return only + "force_array = false\nxpath = { \"" + expression + "\" = 'x' }\n"
	}
	filtertest.CheckRows(t, Spec(), []filtertest.Row{
		{"text", find("//item/text()"), order, `{"x":["Pen & ink","Pad"]}`},
		{"an attribute", find("//item[last()]/@sku"), order, `{"x":"b"}`},
		{"elements, in order", find("//ship | //item[1]"), order, `{"x":["<item sku=\"a\">Pen &amp; ink</item>","<ship>\n  <city>Ulm</city>\n</ship>"]}`},
		{"a number", find("count(//item/@*)"), order, `{"x":"2"}`},
		{"backwards", find("string(//city/ancestor::ship/preceding-sibling::*[1])"), order, `{"x":"Pad"}`},
		{"a long text, read often", find("string-length(/r[contains(., 'x')][contains(., 'xx')])"), "<r>" + strings.Repeat("x", 1e6) + "</r>", `{"x":"1000000"}`},
		{"nothing is no success", find("/none"), `<r/>`, `{"message":"<r/>"}`},
		{"the document's prefixes", find("/e:log/xmlns:who/@e:role"), spaced, `{"x":"x"}`},
		{"one's own prefixes", find("/p:log/d:who/text()") + `namespaces = { p = "urn:e", d = "urn:d" }`, spaced, `{"x":"kim"}`},
		{"no prefix is no namespace", find("count(//who)"), spaced, `{"x":"0"}`},
		{"by name", find("//*[name()='who']/text()"), spaced, `{"x":"kim"}`},
		{"without namespaces", find("/log/who") + `remove_namespaces = true`, spaced, `{"x":"<who role=\"x\">kim</who>"}`},
		{"up to a fault", find("//a/text()") + `strict = false`, `<r><a>1</a><b></r>`, `{"x":"1"}`},
	})
	filtertest.CheckRefusals(t, Spec(), map[string]string{find("//["): "is not an XPath expression", ``: "give this, xpath or both"})
}

func TestFaultsAndLimitsLeaveTheEventWholeAndTagged(t *testing.T) {
	filter := settingstest.Build(t, Spec(), whole+`xpath = { "//a[count(//a) = 0]" = "y" }`)
	for name, text := range map[string]string{
		"not XML":          `hello`,
		"not closed":       `<r><a></r>`,
		"cut short":        `<r><a>`,
		"two roots":        `<r/><r/>`,
		"an entity bomb":   `<!DOCTYPE r [<!ENTITY a 'ha'><!ENTITY b '&a;&a;&a;'>]><r>&b;</r>`,
		"a file":           `<!DOCTYPE r [<!ENTITY f SYSTEM 'notes.txt'>]><r>&f;</r>`,
		"too deep":         strings.Repeat("<d>", maxDepth+1) + "x" + strings.Repeat("</d>", maxDepth+1),
		"too many nodes":   "<r>" + strings.Repeat("<b/>", 100_000) + "</r>",
		"a quadratic path": "<r>" + strings.Repeat("<a/>", 3000) + "</r>",
	} {
		got := filtertest.Run(t, filter, text)
		if !strings.HasPrefix(got, `{"message":"`+text+`","tags":[`) || !strings.Contains(got, "_xmlparsefailure") {
			t.Errorf("%s: got %.200s", name, got)
		}
	}
	deepest := strings.Repeat("<d>", maxDepth) + "x" + strings.Repeat("</d>", maxDepth)
	if got := filtertest.Run(t, settingstest.Build(t, Spec(), only+`target = "x"`), deepest); !strings.HasPrefix(got, `{"x":{"d":[{`) {
		t.Errorf("the deepest document: got %.200s", got)
	}
}

func TestAFailureSaysWhereTheFaultIs(t *testing.T) {
	filtertest.CheckReasons(t, Spec(), []filtertest.Row{
		{"not XML", whole, `hello`, "message, line 1, column 1: there is text outside the root element"},
		{"the wrong end tag", whole, "<?xml version='1.0'?>\n<r>\n <é:a></r>", "message, line 3, column 7: <é:a> is not closed"},
		{"cut short", whole, `<r><a>`, "message, line 1, column 7: <a> is not closed"},
		{"two roots", whole, `<r/><r/>`, "message, line 1, column 5: there is a second root element"},
		{"an end tag too many", whole, `<r/></r>`, "message, line 1, column 5: an end tag has no start tag"},
		{"only a comment", whole, `<!-- -->`, "message, line 1, column 9: the text has no element"},
		{"an entity", whole, `<r>&nbsp;</r>`, "message, line 1, column 10: invalid character entity &nbsp;"},
	})
}

func FuzzParse(f *testing.F) {
	f.Add(order)
	f.Add(spaced)
	filter := settingstest.Build(f, Spec(), whole+"strict = false\n"+`xpath = { "//node() | //@* | /" = "y" }`)
	f.Fuzz(func(t *testing.T, text string) { filtertest.Run(t, filter, " "+text) })
}
