package logstash

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/internal/config/logstash"
)

// randomConfig writes long runs of conditions around filters that change what those read. Each condition
// is between « and ».
type randomConfig struct {
	*rand.Rand
	text    strings.Builder
	filters int
}

func (c *randomConfig) value() string { return fmt.Sprintf(`"v%d"`, c.IntN(12)) }

func (c *randomConfig) condition(style int) string {
	if c.IntN(25) == 0 {
		style = c.IntN(8)
	}
	return [...]string{
		`[a] == ` + c.value(),
		`[b] == ` + c.value() + ` and [a] == ` + c.value(),
		`[a] in [` + c.value() + `, 7] or ` + c.value() + ` == [a]`,
		c.value() + ` in [b]`,
		`[a] == ` + c.value() + ` and [n] > 1`,
		`[n] > 1 and [a] == ` + c.value(),
		fmt.Sprint(`[a] == `, c.IntN(12)),
		`[a] == ` + c.value() + ` or [b] == ` + c.value(),
	}[style]
}

func (c *randomConfig) body(depth int) {
	c.filters++
	action := [...]string{"", "", `replace => { "a" => ` + c.value() + ` }`, `add_field => { "b" => ` + c.value() + ` }`}[c.IntN(4)]
	fmt.Fprintf(&c.text, "{ mutate { add_tag => %d %s }\n", c.filters, action)
	if depth > 0 && c.IntN(20) == 0 {
		c.run(depth - 1)
	}
	c.text.WriteString("}\n")
}

func (c *randomConfig) run(depth int) {
	style, joint := c.IntN(8), [...]string{"", "else "}[c.IntN(2)]
	for i := range 1 + c.IntN(30) {
		if i > 0 {
			c.text.WriteString(joint)
		}
		c.text.WriteString("if «" + c.condition(style) + "» ")
		c.body(depth)
	}
	if c.IntN(2) == 0 {
		c.text.WriteString("else ")
		c.body(depth)
	}
}

func (c *randomConfig) event() string {
	value := func() string {
		return [...]string{c.value(), c.value(), "[" + c.value() + "," + c.value() + "]", "7", `"7"`, "null"}[c.IntN(6)]
	}
	return fmt.Sprintf(`{"@timestamp":"2024-01-01T00:00:00.000Z","a":%s,"b":%s,"n":%s}`+"\n", value(), value(), [...]string{"1", "2", `"x"`}[c.IntN(3)])
}

// The engine finds the branch of a long run by lookups. A double negation keeps it from that.
func TestLongRunsOfConditionsActAsIfEachWereTested(t *testing.T) {
	for seed := range uint64(8) {
		c := randomConfig{Rand: rand.New(rand.NewPCG(seed, 0))}
		for range 3 {
			c.run(1)
		}
		var events strings.Builder
		for range 40 {
			events.WriteString(c.event())
		}
		results := func(before, after string) []string {
			text := "filter { " + strings.NewReplacer("«", before, "»", after).Replace(c.text.String()) + "}"
			lines, err := try(t, logstash.Source{Text: text}, events.String())
			if err != nil || len(lines) != 40 {
				t.Fatalf("%d events, and %v", len(lines), err)
			}
			return lines
		}
		got, want := results("", ""), results("!(!(", "))")
		for i := range want {
			if got[i] != want[i] {
				t.Fatalf("seed %d, event %d:\n got %s\nwant %s", seed, i, got[i], want[i])
			}
		}
	}
}
