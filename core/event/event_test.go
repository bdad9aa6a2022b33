package event_test

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/pipeline/pipeline/core/event"
)

var receipt = time.Date(2025, 3, 9, 7, 5, 4, 123e6, time.UTC)

const stamp = `{"@timestamp":"2025-03-09T07:05:04.123Z"`

func batchAtReceipt() *event.Batch {
	b := event.NewBatch(nil)
	b.SetContext(receipt, []byte(`{"peer":"10.0.0.1"}`))
	return b
}

func fromJSON(text string) *event.Event {
	b := batchAtReceipt()
	b.AppendJSON([]byte(text))
	r := b.Span().Reader()
	return r.Next(new(event.Group))
}

func field(t testing.TB, name string) event.Path {
	t.Helper()
	path, err := event.ParsePath(name)
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// logged returns the JSON of a batch's events once they have been packed and checked, as in a log.
func logged(t testing.TB, b *event.Batch) (lines []string) {
	t.Helper()
	packed := event.NewBatch(nil)
	for e := range event.Events(b.Span()) {
		packed.Append(e)
	}
	span, err := event.Unpack(packed.Span().Records)
	if err != nil {
		t.Fatal(err)
	}
	for e := range event.Events(span) {
		var streamed bytes.Buffer
		line := e.AppendJSON(nil)
		if err := e.WriteJSON(&streamed); err != nil || !bytes.Equal(line, streamed.Bytes()) {
			t.Fatalf("streamed %q, but appended %q", streamed.Bytes(), line)
		}
		lines = append(lines, string(line))
	}
	r, group, quick := span.Reader(), new(event.Group), make([]byte, 0, 1<<10)
	for {
		quick = r.AppendObjects(quick, group)
		e := r.Next(group)
		if e == nil {
			break
		}
		quick = append(e.AppendJSON(quick), '\n')
	}
	if got, want := strings.TrimSuffix(string(quick), "\n"), strings.Join(lines, "\n"); got != want {
		t.Fatalf("AppendObjects gave %q, but AppendJSON %q", got, want)
	}
	return lines
}

func TestJSONTextBecomesWhatTheInterfaceSays(t *testing.T) {
	nested := func(depth int) string {
		return `{"a":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + "}"
	}
	failed := func(text string) string {
		quoted, _ := json.Marshal(text)
		return stamp + `,"message":` + string(quoted) + `,"tags":["_jsonparsefailure"]}`
	}
	for text, want := range map[string]string{
		`{"n":12345678901234567890123,"f":1.50,"z":null}`: stamp + `,"n":12345678901234567890123,"f":1.50,"z":null}`,
		` { "a" : [ 1 , "b c" ] } `:                       stamp + `,"a":[1,"b c"]}`,
		`{}`:                                              stamp + `}`,
		`{"@timestamp":"2001-02-03T04:05:06+07:00"}`: `{"@timestamp":"2001-02-03T04:05:06+07:00"}`,
		`{"@metadata":{"k":1},"a":1}`:                stamp + `,"a":1}`,
		`[{"a":1}, 7]`:                               stamp + `,"a":1}` + "\n" + failed("7"),
		`[]`:                                         "",
		"{\"a\":\"\xff\"}":                           stamp + `,"a":"\\xFF","tags":["_charsetfailure"]}`,
		`{"a":01}`:                                   failed(`{"a":01}`),
		`"text"`:                                     failed(`"text"`),
		nested(512):                                  stamp + "," + nested(512)[1:],
		nested(513):                                  failed(nested(513)),
	} {
		b := batchAtReceipt()
		b.AppendJSON([]byte(text))
		if got := strings.Join(logged(t, b), "\n"); got != want {
			t.Errorf("%.60s\n got %.200s\nwant %.200s", text, got, want)
		}
	}
}

func TestSenderCannotForgeWhatTheInputRecorded(t *testing.T) {
	e := fromJSON(`{"@metadata":{"peer":"forged","index":"mine"}}`)
	if peer, index := e.Get(field(t, "@metadata.peer")), e.Get(field(t, "[@metadata][index]")); peer.String() != "10.0.0.1" || index.String() != "mine" {
		t.Errorf("the peer is %q and the index %q", peer, index)
	}
}

func TestEditsKeepTheRestOfTheEventAsItWas(t *testing.T) {
	e := fromJSON(`{"a":{"b":1.0,"c":[1,{"d":"x"}]},"gone":1,"gone":2,"s":"\u00e9"}`)
	if got := e.Get(field(t, "a.c.-1.d")).String(); got != "x" {
		t.Errorf("a.c.-1.d is %q", got)
	}
	if e.Set(field(t, "s.under"), event.Int(1)) {
		t.Error("a field was set under text")
	}
	e.Set(field(t, "[a][n.m][o]"), event.Text("q\"\n"))
	e.Remove(field(t, "gone"))
	e.Tag("t")
	e.Tag("t")
	if got, want := string(e.AppendJSON(nil)), stamp+`,"a":{"b":1.0,"c":[1,{"d":"x"}],"n.m":{"o":"q\"\n"}},"s":"\u00e9","tags":["t"]}`; got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
	e.Keep([]event.Path{field(t, "s"), field(t, "a.b"), field(t, "missing")})
	if got, want := string(e.AppendJSON(nil)), `{"s":"é","a":{"b":1.0}}`; got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
}

func TestKeepingOnlyTheTimestampKeepsTheOneThatTheEventHas(t *testing.T) {
	const sent = `{"@timestamp":"2020-01-02T03:04:05.000Z"`
	for text, want := range map[string]string{`{"a":1}`: stamp + "}", sent + `,"a":1}`: sent + "}", "a line": stamp + "}"} {
		e := fromJSON(text)
		e.Keep([]event.Path{field(t, "@timestamp")})
		b := event.NewBatch(nil)
		b.Append(e)
		if got := logged(t, b); len(got) != 1 || got[0] != want {
			t.Errorf("%s became %s, want %s", text, got, want)
		}
	}
}

func TestTemplatesSpellFieldsAndTimes(t *testing.T) {
	e := fromJSON(`{"a":{"b":7},"list":["x",2]}`)
	for source, want := range map[string]string{
		"%{a.b}-%{[a][b]} %{list} %{a} %{none} 100%": `7-7 x,2 {"b":7} %{none} 100%`,
		"%{+yyyy.MM.dd'T'HH:mm:ss.SSS}":              "2025.03.09T07:05:04.123",
		"%{+xxxx-ww EEE MMMM yy h a}/%{+%s}":         "2025-10 Sun March 25 7 AM/1741503904",
		"%{@metadata.peer} at %{@timestamp}":         "10.0.0.1 at 2025-03-09T07:05:04.123Z",
	} {
		template, err := event.ParseTemplate(source)
		if got := string(template.Append(nil, e)); err != nil || got != want {
			t.Errorf("%s: got %q, %v; want %q", source, got, err, want)
		}
	}
	for _, source := range []string{"%{a", "%{}", "%{a..b}", "%{%{a}}", "%{+}", "%{+yyyy-Q}", "%{+'open}"} {
		if _, err := event.ParseTemplate(source); err == nil {
			t.Errorf("%s was accepted", source)
		}
	}
}

func TestReadingEditingPackingAndEncodingAllocateNothing(t *testing.T) {
	in, out, group := batchAtReceipt(), event.NewBatch(nil), new(event.Group)
	for range 50 {
		in.AppendJSON([]byte(`{"level":"info","http":{"status":200},"msg":"a \"b\" é","ua":"curl"}`))
		in.AppendLine([]byte(`a "plain" line`), 0)
	}
	env, status, ua := field(t, "env"), field(t, "http.status"), field(t, "ua")
	var text []byte
	allocations := testing.AllocsPerRun(10, func() {
		group.Reset()
		out.Reset()
		r := in.Span().Reader()
		for e := r.Next(group); e != nil; e = r.Next(group) {
			e.Set(env, event.Text("prod"))
			e.Set(status, e.Get(ua))
			e.Remove(ua)
			out.Append(e)
		}
		r = out.Span().Reader()
		for e := r.Next(group); e != nil; e = r.Next(group) {
			text = e.AppendJSON(text[:0])
		}
	})
	if allocations > 0 || out.Len() != 100 {
		t.Errorf("%v allocations for %d events", allocations, out.Len())
	}
}

func standard(text []byte) (value any, err error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	err = decoder.Decode(&value)
	return value, err
}

func FuzzJSONAgreesWithTheStandardLibrary(f *testing.F) {
	for _, seed := range []string{`{"a":[1,2.5e3,{"b":null}],"a":"\ud83d\ude00\ud800"}`, `{ "\u0061" : true }`, `[{},1]`, `{"a":1,}`, "{\"\xff\":1}", "x\x00"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		shallow := bytes.Count(text, []byte("["))+bytes.Count(text, []byte("{")) <= 512
		if got := event.ParseJSON(text).Exists(); shallow && got != json.Valid(text) {
			t.Fatalf("valid: got %v", got)
		}
		b := batchAtReceipt()
		b.AppendJSON(text)
		b.AppendLine(text, 0)
		lines := logged(t, b)
		var objects []map[string]any
		for _, line := range lines {
			value, err := standard([]byte(line))
			if err != nil || !utf8.ValidString(line) || strings.ContainsAny(line, "\r\n") {
				t.Fatalf("%q is not a line of JSON: %v", line, err)
			}
			objects = append(objects, value.(map[string]any))
		}
		if !utf8.Valid(text) {
			return
		}
		if got := objects[len(objects)-1]["message"]; got != string(text) {
			t.Fatalf("the line came out as %q", got)
		}
		value, _ := standard(text)
		want, isObject := value.(map[string]any)
		if _, lifted := want["@metadata"]; !isObject || !json.Valid(text) || !shallow || lifted {
			return
		}
		if _, given := want["@timestamp"]; !given {
			delete(objects[0], "@timestamp")
		}
		if !reflect.DeepEqual(objects[0], want) {
			t.Fatalf("got %v, want %v", objects[0], want)
		}
	})
}

func FuzzPackedBatch(f *testing.F) {
	b := batchAtReceipt()
	b.AppendLine([]byte("line"), event.Truncated)
	b.AppendJSON([]byte(`[{"a":1},{"b":2}]`))
	b.Append(fromJSON(`{"a":{"b":"c"},"@timestamp":"t"}`))
	f.Add(b.Span().AppendPacked(nil), uint8(1))
	f.Fuzz(func(t *testing.T, data []byte, cut uint8) {
		span, err := event.Unpack(data)
		if err != nil {
			return
		}
		spell := func(spans ...event.Span) (text []byte) {
			for e := range event.Events(spans...) {
				line := e.AppendJSON(nil)
				e.Set(field(t, "a.b"), e.Get(field(t, "@metadata")))
				if !json.Valid(line) || !json.Valid(e.AppendJSON(nil)) {
					t.Fatalf("%q is not JSON before an edit and after it", line)
				}
				text = append(text, line...)
			}
			return text
		}
		head, rest := span.Cut(int(cut), len(data))
		again, err := event.Unpack(rest.AppendPacked(head.AppendPacked(nil)))
		if err != nil || again.Count != span.Count || !bytes.Equal(spell(again), spell(span)) {
			t.Fatalf("cut and packed again, %d events became %d: %v", span.Count, again.Count, err)
		}
	})
}

func FuzzTemplate(f *testing.F) {
	f.Add("logs-%{a.b}-%{[c][0]}-%{+yyyy.MM.dd'T'ZZ}", `{"a":{"b":"x"},"c":[1],"@timestamp":"0001-01-01T00:00:00Z"}`)
	f.Fuzz(func(t *testing.T, source, text string) {
		template, err := event.ParseTemplate(source)
		e := fromJSON(text)
		if err != nil || e == nil {
			return
		}
		got := string(template.Append([]byte("kept"), e))
		if literal, _, _ := strings.Cut(source, "%{"); !strings.HasPrefix(got, "kept"+literal) || template.IsLiteral() && got != "kept"+source {
			t.Fatalf("got %q", got)
		}
	})
}

func TestAppendLinesStopsAtWhatItCannotTakeAndKeepsOffsets(t *testing.T) {
	b := batchAtReceipt()
	for _, line := range []string{"first", "a", "bb", "does not fit"} {
		b.AppendLine([]byte(line), 0)
	}
	b.AppendJSON([]byte(`{"message":"object"}`))
	r, group := b.Span().Reader(), new(event.Group)
	r.Next(group)
	if got := r.AppendLines(make([]byte, 0, 17)); string(got) != "a\nbb\n" {
		t.Errorf("got %q", got)
	}
	if got := r.AppendLines(make([]byte, 0, 100)); string(got) != "does not fit\n" {
		t.Errorf("then got %q", got)
	}
	if e := r.Next(group); e.Message().String() != "object" || e.Offset() != 4 {
		t.Errorf("the next event is %q at %d", e.Message(), e.Offset())
	}
}

func TestWideEventIsEditedAlikeBeforeAndAfterItIsIndexed(t *testing.T) {
	e, want := fromJSON(`{"k7":"repeated","k7":0}`), map[string]any{"k7": 0}
	for i := range 3000 {
		key := "k" + strconv.Itoa(i*i%701)
		if got := e.Get(field(t, key)).Any(); got != want[key] {
			t.Fatalf("step %d: %s is %v, want %v", i, key, got, want[key])
		}
		if i%5 == 0 {
			e.Remove(field(t, key))
			delete(want, key)
		} else {
			e.Set(field(t, key), event.Int(int64(i)))
			want[key] = i
		}
	}
	e.Remove(field(t, "@timestamp"))
	if got := e.Get(event.Path{}).Any(); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
