package expression

import (
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/pipeline/pipeline/core/event"
)

const sample = `{"message":"GET /a \"b\"","type":"nginx","count":3,"date":"today","duration":1.5,"len":null,
	"ok":true,"off":false,"tags":["web","prod",7],"http":{"status":503,"user-agent":"curl","@id":1},"a.b":"dotted",
	"big":12345678901234567890123,"@timestamp":"2024-05-06T07:08:09.000Z","@metadata":{"beat":"filebeat"}}`

func sampleEvent() *event.Event {
	e := event.New()
	for key, v := range event.ParseJSON([]byte(sample)).Members() {
		e.SetMember(event.Path{}, key, v)
	}
	return e
}

func mustCompile(t *testing.T, source string) Expression {
	t.Helper()
	x, err := Compile(source)
	if err != nil {
		t.Fatal(err)
	}
	return x
}

func TestExpressionsReadTheFieldsOfAnEvent(t *testing.T) {
	for source, want := range map[string]string{
		`message startsWith "GET"`:                            `true`,
		`type == "nginx" && count > 2 and duration < 2`:       `true`,
		`date + string(len(tags)) + type(len)`:                `"today3nil"`,
		`no.such.field == nil and message.inner == nil`:       `true`,
		`no[type].deeper`:                                     `null`,
		`http?.status`:                                        `503`,
		`@metadata.beat + [@metadata][beat]`:                  `"filebeatfilebeat"`,
		`@timestamp startsWith "2024" and http.@id == 1`:      `true`,
		`date(@timestamp) + duration("1h")`:                   `"2024-05-06T08:08:09.000Z"`,
		`date(@timestamp).Year()`:                             `2024`,
		`[http][user-agent] + [a.b] + $env["a.b"]`:            `"curldotteddotted"`,
		`"web" in [tags] and "x" not in [tags]`:               `true`,
		`count in [3] and type in ["nginx"]`:                  `true`,
		`count in [duration, count]`:                          `true`,
		`[tags][0] + tags[-2]`:                                `"webprod"`,
		`"GET" in message and "status" in http`:               `true`,
		`missing >= 500 or type > 5 or ok`:                    `true`,
		`!missing and !(missing contains "x")`:                `true`,
		`tags contains "web" and tags not contains "we"`:      `true`,
		`tags contains lower("WEB")`:                          `true`,
		`missing in [""]`:                                     `false`,
		`"[a] @b" + '[c]'`:                                    `"[a] @b[c]"`,
		`let n = count * 2; n + 1`:                            `7`,
		`filter(tags, # != type and # != 7)`:                  `["web","prod"]`,
		`http.status >= 500 ? "error" : "fine"`:               `"error"`,
		`fromPairs([["a", 1], ["b", fromPairs([[2, nil]])]])`: `{"a":1,"b":{"2":null}}`,
		`fromPairs(toPairs({a: count}))`:                      `{"a":3}`,
		`groupBy(1..3, # % 2)`:                                `{"0":[2],"1":[1,3]}`,
		`groupBy(1..3, # % 2)[1]`:                             `[1,3]`,
		`[groupBy(tags, # == "web"), 1]`:                      `[{"false":["prod",7],"true":["web"]},1]`,
		`merge({a: 1}, {b: count})`:                           `{"a":1,"b":3}`,
		`fromJSON(toJSON(groupBy(["x"], #)))`:                 `{"x":["x"]}`,
		`big`:                                                 `12345678901234567890123`,
		"message matches `^\\w+ /` ? {k: [count]} : nil":      `{"k":3}`,
	} {
		v, err := mustCompile(t, source).Eval(sampleEvent())
		if got := string(v.AppendJSON(nil)); err != nil || got != want {
			t.Errorf("%s = %s, %v; want %s", source, got, err, want)
		}
	}
}

func TestAFieldAsAConditionAsksWhetherItIsThere(t *testing.T) {
	for source, want := range map[string]bool{
		`[type]`: true, `tags`: true, `[http][status]`: true, `ok`: true, `[missing]`: false, `len`: false, `off`: false,
		`![type]`: false, `not count`: false, `![missing]`: true, `!off`: true,
		`[type] and [count]`: true, `[missing] or http`: true, `type and off`: false,
		`type and count * 2 == 6`: true, `!type or count * 2 == 7`: false, `(type ? 1 : 2) == 1`: true, `http[type]`: false,
		`http["sta" + "tus"]`: true, `missing ?? type`: true,
	} {
		if got := mustCompile(t, source).Match(sampleEvent()); got != want {
			t.Errorf("%s is %v", source, got)
		}
	}
}

func TestAFailureDoesNotMatch(t *testing.T) {
	for _, source := range []string{`count + type == 1`, `count + type != 1`, `not (count + type == 1)`} {
		if mustCompile(t, source).Match(sampleEvent()) {
			t.Errorf("%s matches", source)
		}
	}
}

func TestMistakesAreExplained(t *testing.T) {
	for source, want := range map[string]string{
		` `:                       "empty",
		`a ==`:                    "unexpected token",
		`sizeof(a)`:               "sizeof is not a function",
		`a.toUpper()`:             "a.toUpper is not a function",
		`a = "x"`:                 "write == to compare",
		`a == 1 AND b == 2`:       "write and in lower case",
		`[a] =~ /x/`:              "matches",
		`a matches "("`:           "missing closing )",
		`a == 1 and 1 + "x" == 2`: "mismatched types",
	} {
		if _, err := Compile(source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", source, err, want)
		}
	}
}

func TestCommonConditionsAllocateNothing(t *testing.T) {
	x := mustCompile(t, `type in ["a", "nginx"] and http.status >= 500 and "prod" in tags and not (no.field > 1)
		and date startsWith "to" and (missing ?? 0) == 0 and @metadata.beat != nil`)
	e := sampleEvent()
	if n := testing.AllocsPerRun(100, func() {
		if !x.Match(e) {
			t.Fatal("no match")
		}
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func drawExpression(t *rapid.T, depth int) string {
	pick := func(choices string) string { return rapid.SampledFrom(strings.Fields(choices)).Draw(t, "token") }
	switch shape := rapid.IntRange(0, 6).Draw(t, "shape"); {
	case depth == 0 || shape == 0:
		return pick(`message type count duration len ok off tags http big missing http.status tags[0] tags[2] @metadata.beat
			nil true false 3 3.0 -1 1.5 7 "" "web" "nginx" "^n" "status"`)
	case shape == 1:
		return "(not " + drawExpression(t, depth-1) + ")"
	case shape == 3:
		return pick("any all none") + "(" + pick("tags http missing") + ", " + pick("# .status #?.a len(#) len(tags)") + " " +
			pick("== != < in ??") + " " + drawExpression(t, depth-1) + ")"
	case shape == 2:
		return "(" + drawExpression(t, depth-1) + " in " + pick(`[] [3,"nginx"] [nil,1.5] [""] [true,7.0]`) + ")"
	}
	return "(" + drawExpression(t, depth-1) + " " + pick("== != < <= > >= and or in ?? startsWith endsWith contains matches") +
		" " + drawExpression(t, depth-1) + ")"
}

func agree(t interface{ Fatalf(string, ...any) }, source string) {
	x, err := Compile(source)
	if err != nil || x.direct == nil {
		return
	}
	e := sampleEvent()
	if direct := x.direct(e, event.Value{}); direct.Exists() {
		if want, err := x.run(e); err != nil || !reflect.DeepEqual(direct.Any(), want.Any()) {
			t.Fatalf("%s: closures give %s, the machine %s, %v", source, direct, want, err)
		}
	}
}

func TestClosuresAgreeWithTheVirtualMachine(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for range 30 {
			agree(t, drawExpression(t, rapid.IntRange(1, 3).Draw(t, "depth")))
		}
	})
}

func FuzzCompile(f *testing.F) {
	f.Add(`[http][status] >= 500 and "a\"" in [tags] or @metadata.beat matches 'x'`)
	f.Fuzz(func(t *testing.T, source string) { agree(t, source) })
}

func TestKeysThatCollideAsTextAreAnErrorAndNotALoss(t *testing.T) {
	var x Expression
	if err := x.UnmarshalText([]byte(`[groupBy([1, "1"], #)]`)); err != nil {
		t.Fatal(err)
	}
	batch := event.NewBatch(nil)
	batch.AppendJSON([]byte("{}"))
	for e := range event.Events(batch.Span()) {
		if v, err := x.Eval(e); err == nil || !strings.Contains(err.Error(), `would both be "1"`) {
			t.Errorf("got %v and %v", v, err)
		}
	}
}
