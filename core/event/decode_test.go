package event

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

const receipt = `"@timestamp":"2000-01-01T00:00:00.000Z"`

// decodeSent returns the events that a sender's text becomes. A time of receipt is left out of their JSON.
func decodeSent(text string) (objects []string, times []time.Time) {
	batch := NewBatch(nil)
	batch.SetContext(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC), nil)
	batch.AppendJSON([]byte(text))
	for e := range Events(batch.Span()) {
		object := strings.Replace(string(e.AppendJSON(nil)), receipt+",", "", 1)
		objects = append(objects, strings.Replace(object, receipt, "", 1))
		times = append(times, e.Time())
	}
	return objects, times
}

func TestEveryISO8601TimestampIsWrittenAsRFC3339(t *testing.T) {
	for sent, want := range map[string]string{
		"2026-01-05T12:00:00.123-0700":            "2026-01-05T19:00:00.123Z",
		"2026-01-05T12:00:00+02":                  "2026-01-05T10:00:00.000Z",
		"2026-01-05 12:00:00":                     "2026-01-05T12:00:00.000Z",
		"2026-01-05 12:00:00,5 +05:30":            "2026-01-05T06:30:00.500Z",
		"2026-01-05 12:00:00 UTC":                 "2026-01-05T12:00:00.000Z",
		"2026-01-05T12:00:00.123456":              "2026-01-05T12:00:00.123456Z",
		"2026-01-05T12:00:00.1234567891Z":         "2026-01-05T12:00:00.123456789Z",
		"2026-01-05t12:00:00z":                    "2026-01-05T12:00:00.000Z",
		"2026-01-05T12:00:00\u221201:00":          "2026-01-05T13:00:00.000Z",
		`2026-01-05T12:00:00\u002b01:00`:          "2026-01-05T11:00:00.000Z",
		"2026-01-05T12:00:00+01:00[Europe/Paris]": "2026-01-05T11:00:00.000Z",
		"20260105T120000Z":                        "2026-01-05T12:00:00.000Z",
		"2026-01-05T12:30Z":                       "2026-01-05T12:30:00.000Z",
		"2026-01-05T12:30.5":                      "2026-01-05T12:30:30.000Z",
		"2026-01-05T12.25":                        "2026-01-05T12:15:00.000Z",
		"2026-01-05T24:00:00Z":                    "2026-01-06T00:00:00.000Z",
		"2016-12-31T23:59:60Z":                    "2016-12-31T23:59:59.000Z",
		"+002026-01-05T12:00:00Z":                 "2026-01-05T12:00:00.000Z",
		"2026-01-05":                              "2026-01-05T00:00:00.000Z",
		"2026-02":                                 "2026-02-01T00:00:00.000Z",
		"2026":                                    "2026-01-01T00:00:00.000Z",
		"2024-366T12Z":                            "2024-12-31T12:00:00.000Z",
		"2026005":                                 "2026-01-05T00:00:00.000Z",
		"2026-W01-1T12:00Z":                       "2025-12-29T12:00:00.000Z",
		"2026W537":                                "2027-01-03T00:00:00.000Z",
		"2026-W02":                                "2026-01-05T00:00:00.000Z",
		"2026-01-05T12:00:00Z":                    "2026-01-05T12:00:00Z",
		"2024-02-29T12:00:00.1234-07:00":          "2024-02-29T12:00:00.1234-07:00",
	} {
		got, times := decodeSent(`{"a":1,"@timestamp":"` + sent + `","b":2}`)
		at, _ := time.Parse(time.RFC3339, want)
		if got[0] != `{"a":1,"@timestamp":"`+want+`","b":2}` || !times[0].Equal(at) {
			t.Errorf("%s became %s at %s, want %s", sent, got[0], times[0], want)
		}
	}
}

func TestANumericTimestampStaysAndIsReadByItsSize(t *testing.T) {
	for sent, want := range map[string]string{
		"1767614400":          "2026-01-05T12:00:00Z",
		"1767614400.132":      "2026-01-05T12:00:00.132Z",
		"1.767614400132e9":    "2026-01-05T12:00:00.132Z",
		"1767614400132":       "2026-01-05T12:00:00.132Z",
		"1767614400132.5":     "2026-01-05T12:00:00.1325Z",
		"1767614400132456":    "2026-01-05T12:00:00.132456Z",
		"1767614400132456789": "2026-01-05T12:00:00.132456789Z",
		"0":                   "1970-01-01T00:00:00Z",
		"-1.5":                "1969-12-31T23:59:58.5Z",
	} {
		object := `{"@timestamp":` + sent + `}`
		if got, times := decodeSent(object); got[0] != object || times[0].Format(time.RFC3339Nano) != want {
			t.Errorf("%s became %s at %s, want %s", sent, got[0], times[0], want)
		}
	}
}

func TestATimestampThatIsNoTimeIsKeptAsideAndTagged(t *testing.T) {
	for _, sent := range []string{
		`"05/Jan/2026:12:00:00 +0000"`, `""`, `"1767614400"`, `"2026-02-29T12:00:00Z"`, `"2026-01-05T24:00:01Z"`, `"2026-01-05T12:60:00Z"`,
		`"2026-01-05T12:00:00.Z"`, `"2026-01-05T12:00:00+24:00"`, `"2026-01-05T12:00:00Z["`, `"2026-01-05T"`, `"2026-366"`, `"2025-W53-1"`,
		`"202601"`, `"9999-12-31 23:00:00-02"`, `true`, `{"a":1}`, `["2026"]`, `1e30`, `9999999999999999999`, `123456789012345678901`,
	} {
		got, times := decodeSent(`{"@timestamp":` + sent + `,"tags":["a"]}`)
		if want := `{"tags":["a","_timestampparsefailure"],"_@timestamp":` + sent + `}`; got[0] != want || times[0].Year() != 2000 {
			t.Errorf("%s became %s at %s", sent, got[0], times[0])
		}
	}
	if got, times := decodeSent(`{"@timestamp":null}`); got[0] != "{}" || times[0].Year() != 2000 {
		t.Errorf("null became %s at %s", got[0], times[0])
	}
}

func FuzzATimestampThatStaysAsWrittenIsRFC3339(f *testing.F) {
	f.Add("2026-01-05T12:00:00.123-07:00")
	f.Add("2026-W02-1 12:00,5+01")
	f.Fuzz(func(t *testing.T, text string) {
		got, ok := parseISO([]byte(text))
		if !isRFC3339([]byte(text)) {
			return
		}
		if want, err := time.Parse(time.RFC3339, text); err != nil || !ok || !got.Equal(want) {
			t.Fatalf("%q is %s, want %s: %v", text, got, want, err)
		}
	})
}

func TestOfARepeatedKeyOnlyTheLastIsKept(t *testing.T) {
	for sent, want := range map[string]string{
		`{"a":1,"b":2,"a":3,"a":4}`: `{"b":2,"a":4}`,
		`{"a":1,"\u0061":2}`:        `{"a":2}`,
		`{"x":{"a":1,"\u0061":2},"y":[{"b":{"c":1,"c":2} , "b":3}]}`:   `{"x":{"\u0061":2},"y":[{"b":3}]}`,
		`{"a":{"a":{"a":1}},"b":[{"a":1},{"a":2}]}`:                    `{"a":{"a":{"a":1}},"b":[{"a":1},{"a":2}]}`,
		`{"@timestamp":"bad","@timestamp":7}`:                          `{"@timestamp":7}`,
		`{"\u0040timestamp":null,"a":1}`:                               `{"a":1}`,
		`{"@metadata":1,"@metadata":{},"a":1}`:                         `{"a":1}`,
		`{"x":{` + strings.Repeat(`"a":0,"b":1,`, 100_000) + `"a":2}}`: `{"x":{"b":1,"a":2}}`,
	} {
		if got, _ := decodeSent(sent); got[0] != want {
			t.Errorf("%.80s became %.80s, want %s", sent, got[0], want)
		}
	}
}

func drawObject(t *rapid.T, depth int) string {
	var members []string
	for range rapid.SampledFrom([]int{0, 1, 2, 3, 5, wide + 5}[:6-min(depth, 1)]).Draw(t, "members") {
		key := rapid.SampledFrom([]string{"a", `\u0061`, "", "axb", "ayb", `\n`, `\u000a`, fmt.Sprint(len(members))}).Draw(t, "key")
		value := fmt.Sprint(len(members))
		if depth < 3 && rapid.IntRange(0, 3).Draw(t, "nested") == 0 {
			value = fmt.Sprintf(rapid.SampledFrom([]string{"%s", "[1, %s]"}).Draw(t, "container"), drawObject(t, depth+1))
		}
		members = append(members, `"`+key+`":`+value)
	}
	return "{" + strings.Join(members, rapid.SampledFrom([]string{",", " , "}).Draw(t, "comma")) + "}"
}

func TestEveryWayInKeepsWhatEncodingJSONKeepsOfRepeatedKeys(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sent := drawObject(t, 0)
		var want any
		if err := json.Unmarshal([]byte(sent), &want); err != nil {
			t.Fatal(err)
		}
		once, _ := json.Marshal(want)
		decoded, _ := decodeSent(sent)
		merged := New()
		merged.MergeJSON([]byte(sent))
		merged.Remove(PathOf(timestampKey))
		for _, object := range [][]byte{[]byte(decoded[0]), ParseJSON([]byte(sent)).Bytes(), merged.AppendJSON(nil)} {
			var got any
			err := json.Unmarshal(object, &got)
			if err != nil || !reflect.DeepEqual(got, want) || bytes.Count(object, []byte(":")) != bytes.Count(once, []byte(":")) {
				t.Fatalf("%s became %s: %v", sent, object, err)
			}
		}
	})
}

func TestObjectsBackToBackAreSeparateEvents(t *testing.T) {
	bad := func(text string) string { return fmt.Sprintf(`{"message":%q,"tags":["_jsonparsefailure"]}`, text) }
	for sent, want := range map[string][]string{
		`{"n":1}{"n":2} {"n":3} `:          {`{"n":1}`, `{"n":2}`, `{"n":3}`},
		"{\n\"a\": \"}{\\\"\"\n}\n{}":      {`{"a":"}{\""}`, `{}`},
		`{"a":{"b":{}}}{"n":}{"n":3}`:      {`{"a":{"b":{}}}`, bad(`{"n":}`), `{"n":3}`},
		`{"n":1}{"n":2}{"n":`:              {`{"n":1}`, `{"n":2}`, bad(`{"n":`)},
		`{"n":1}{"n":2}[{"n":3},{"n":4}]`:  {`{"n":1}`, `{"n":2}`, `{"n":3}`, `{"n":4}`},
		`{"n":1} and some text`:            {bad(`{"n":1} and some text`)},
		`{main}{worker} is no JSON at all`: {bad(`{main}{worker} is no JSON at all`)},
	} {
		if got, _ := decodeSent(sent); !slices.Equal(got, want) {
			t.Errorf("%s\n got %s\nwant %s", sent, got, want)
		}
	}
}

func BenchmarkDecodeText(b *testing.B) {
	const flat = `"level":"info","ip":"192.0.2.17","method":"GET","path":"/api/v1/items/42","status":200,"bytes":5120,"took":0.123,"cached":false,"ua":"curl/8.5.0 (x86_64-pc-linux-gnu)"}`
	for name, text := range map[string]string{
		"flat":    `{"ts":"2026-01-05T12:00:00Z",` + flat,
		"stamped": `{"@timestamp":"2026-01-05T12:00:00.123Z",` + flat,
		"nested":  `{"http":{"method":"GET","status":200,"peer":{"ip":"192.0.2.17"}},"ids":[1,2,null],"rest":{` + flat + `}`,
	} {
		b.Run(name, func(b *testing.B) {
			batch := NewBatch(nil)
			batch.AppendJSON([]byte(text))
			var g Group
			b.ReportAllocs()
			for b.Loop() {
				r := batch.Span().Reader()
				r.Next(&g)
				g.Reset()
			}
		})
	}
}
