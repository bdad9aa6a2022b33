package fluent

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/inputs/internal/inputtest"
	"github.com/pipeline/pipeline/inputs/internal/spool"
	"github.com/pipeline/pipeline/plugins/sdk"
)

func str(text string) string { return string(appendStrings(nil, text)) }

func bin(data string) string {
	return string(binary.BigEndian.AppendUint32([]byte{0xc6}, uint32(len(data)))) + data
}

func array(elements ...string) string {
	return string([]byte{0x90 + byte(len(elements))}) + strings.Join(elements, "")
}

func object(keysAndValues ...string) string {
	return string([]byte{0x80 + byte(len(keysAndValues)/2)}) + strings.Join(keysAndValues, "")
}

const (
	wholeSeconds = "\xce\x65\x53\xf1\x00"
	precise      = "\xd7\x00\x65\x53\xf1\x00\x07\x5b\xcd\x15"
	stamp        = `{"@timestamp":"2023-11-14T22:13:20.000Z",`
)

func entry(text string) string  { return array(wholeSeconds, object(str("log"), str(text))) }
func logged(text string) string { return stamp + `"log":"` + text + `"}` }
func chunk(id string) string    { return object(str("size"), "\x01", str("chunk"), str(id)) }

// recorder notes all but events, each with the number of events before it.
type recorder struct {
	*inputtest.Target
	notes []string
}

func (r *recorder) note(text string) {
	r.notes = append(r.notes, fmt.Sprint(len(r.Events()), " ", text))
}

func (r *recorder) SetMetadata(members []byte) { r.note(string(members)) }
func (r *recorder) pinged([]byte) error        { return nil }
func (r *recorder) acknowledge(answer []byte)  { r.note(string(answer[len("\x81\xa3ack\xa1"):])) }
func (r *recorder) truncated()                 { r.note("truncated") }
func (r *recorder) skipped()                   { r.note("skipped") }

// decodeInPieces overwrites each piece after its call, as the socket layer does.
func decodeInPieces(t *testing.T, wire string, size int) (*recorder, error) {
	r := &recorder{Target: inputtest.NewTarget(t)}
	r.Stingy = true
	s := newStream(r, limits{event: 8 << 10, message: 1 << 20}, spool.New(sdk.Env{Memory: r.Memory}), r.Memory)
	defer s.close()
	for piece := range slices.Chunk([]byte(wire), size) {
		for done := false; !done; {
			lent := slices.Clone(piece)
			taken, finished, err := s.decode(lent)
			if err != nil {
				return r, err
			}
			clear(lent)
			piece, done = piece[taken:], finished
		}
	}
	return r, nil
}

func everyMode() string {
	everyType := object(str("nil"), "\xc0", str("bools"), array("\xc2", "\xc3"), "\x07", bin("é\n"),
		str("ints"), array("\xff", "\xd0\x80", "\xd1\xff\x00", "\xd3\x80\x00\x00\x00\x00\x00\x00\x00", "\xcc\xff", "\xcf"+strings.Repeat("\xff", 8)),
		str("floats"), "\xdc\x00\x02\xca\x3f\xc0\x00\x00\xcb\x40\x00\x00\x00\x00\x00\x00\x00",
		str("ext"), array(precise, "\xd4\x05a"), str("map"), "\xde\x00\x01\xd9\x01k\x80")
	return array(str("one"), precise, everyType) + "\xc0" +
		array(str("one"), "\x00", object(str("log"), str("a")), chunk("m")) +
		array(str("two"), array(entry("b"), array(wholeSeconds, "\xc0"), entry("c")), chunk("f")) +
		array(str("two"), bin(entry("d")+entry(strings.Repeat("e", 5000)))) +
		array(str("two"), bin(inputtest.Gzip(entry("f"))+inputtest.Gzip(entry("g"))), chunk("z")) +
		array(str("two"), array(), chunk("e")) + array(str("two"), bin(""), "\xc0") +
		array(str("bit"), array(
			array(array("\xd7\x00\xff\xff\xff\xff\x00\x00\x00\x00", object()), object(str("resource"), object())),
			array(array("\xc7\x08\x00\x65\x53\xf1\x00\x00\x00\x00\x00", object(str("k"), "\x01")), object(str("log"), str("h"))),
		)) +
		array(str("bit"), bin(object(str("meta"), "\x01")), object(str("fluent_signal"), "\x01")) +
		array(str("bit"), "\xcb\x41\xd9\x54\xfc\x40\x20\x00\x00", object(str("log"), str("i")))
}

func TestEveryModeGivesTheSameEventsHoweverItIsCut(t *testing.T) {
	for _, size := range []int{1, 2, 3, 7, 100, 1 << 20} {
		r, err := decodeInPieces(t, everyMode(), size)
		want := []string{`0 "tag":"one"`, "2 m", `2 "tag":"two"`, "4 f", "8 z", "8 e", `8 "tag":"bit"`, "9 skipped"}
		if err != nil || !slices.Equal(r.notes, want) {
			t.Fatalf("in pieces of %d: %q, %v", size, r.notes, err)
		}
		inputtest.ExpectJSON(t, r.Events(),
			`{"@timestamp":"2023-11-14T22:13:20.123456789Z","nil":null,"bools":[false,true],"7":"é\n",`+
				`"ints":[-1,-128,-256,-9223372036854775808,255,18446744073709551615],"floats":[1.5,2.0],`+
				`"ext":["2023-11-14T22:13:20.123456789Z","YQ=="],"map":{"k":{}}}`,
			`{"log":"a"}`, logged("b"), logged("c"), logged("d"), logged(strings.Repeat("e", 5000)), logged("f"), logged("g"), logged("h"),
			`{"@timestamp":"2023-11-14T22:13:20.500Z","log":"i"}`)
	}
}

func TestARecordsKeysAreTreatedAsThoseOfJSON(t *testing.T) {
	records := []string{
		object(str("a"), "\x01", str("a"), "\x02"),
		object(str("1"), "\x01", "\x01", "\x02"),
		object(str("m"), object(str("a long key, a long key, a long key"), "\x01", bin("a long key, a long key, a long key"), "\x02")),
		object(str("@timestamp"), str("2020-01-01T00:00:00Z"), str("@metadata"), object(str("k"), "\x01")),
		object(str("a"), str("\xff")),
	}
	for i := range records {
		records[i] = array(wholeSeconds, records[i])
	}
	r, _ := decodeInPieces(t, array(str("t"), array(records...)), 1<<20)
	inputtest.ExpectJSON(t, r.Events(), stamp+`"a":2}`, stamp+`"1":2}`, stamp+`"m":{"a long key, a long key, a long key":2}}`,
		`{"@timestamp":"2020-01-01T00:00:00Z"}`, stamp+`"a":"\\xFF","tags":["_charsetfailure"]}`)
}

func TestAnOversizedEntryIsCutAndItsNeighboursAreWhole(t *testing.T) {
	entries := entry("a") + entry(strings.Repeat("x", 50_000)) + entry("b")
	for _, packed := range []string{entries, inputtest.Gzip(entries)} {
		for _, size := range []int{500, 1 << 20} {
			r, err := decodeInPieces(t, array(str("t"), bin(packed), chunk("c")), size)
			got := inputtest.JSON(r.Events())
			if err != nil || !slices.Equal(r.notes[1:], []string{"2 truncated", "3 c"}) ||
				got[0] != logged("a") || !strings.HasSuffix(got[1], `xxx","tags":["_truncated"]}`) || got[2] != logged("b") {
				t.Errorf("got %q and %.100q, %v", r.notes, got, err)
			}
		}
	}
}

func TestABrokenMessageIsNotAcknowledgedAndItsCauseIsNamed(t *testing.T) {
	message := func(entries string) string { return array(str("t"), entries, chunk("c")) }
	withValue := func(value string) string { return message(array(array("\x01", object(str("k"), value)))) }
	zipped, nothing := inputtest.Gzip(entry("a")), strings.Repeat(array("\x01", "\xc0"), 400_000)
	for wire, cause := range map[string]string{
		`["tag", 1, {}]`:                    "not a MessagePack array",
		"\x16\x03\x01":                      "TLS",
		"\xdd\xff\xff\xff\xff":              "must have 2 to 4",
		array("\x01", array()):              "tag is not a string",
		"\x92\xdb\xff\xff\xff\xff":          "announced",
		strings.Repeat("\x92", 5000):        "announced",
		message("\xc6\xff\xff\xff\xff"):     "max_message_size",
		message("\xdd\xff\xff\xff\xff"):     "max_message_size",
		withValue("\xdb\xff\xff\xff\xff"):   "max_message_size",
		"\x93\xa1t\x01\xdf\xff\xff\xff\xff": "max_message_size",
		withValue("\xc1"):                   "0xc1",
		message(array("\x01")):              "not an array of a time",
		message(array(array("\x01", "1"))):  "not a map",
		message(bin(entry("a")[:8])):        "middle of one",
		message(bin("text")):                "other than entries",

		withValue(strings.Repeat("\x91", 100_000) + "\x01"):                       "nested",
		message(bin(zipped[:len(zipped)-8] + "\x00\x00\x00\x00\x01\x00\x00\x00")): "damaged",
		message(bin(inputtest.Gzip(nothing))):                                     "too large",
		message(bin(inputtest.Gzip(nothing) + zipped)):                            "max_message_size",
		array(str("t"), array(), chunk(strings.Repeat("c", 200))):                 "ID is longer",
	} {
		for _, size := range []int{3, 1 << 20} {
			r, err := decodeInPieces(t, wire, size)
			if err == nil || !strings.Contains(err.Error(), cause) || len(r.notes) > 1 {
				t.Errorf("%.40q in pieces of %d: got %v and %q, want %q", wire, size, err, r.notes, cause)
			}
		}
	}
}

func FuzzStream(f *testing.F) {
	f.Add(strings.Replace(everyMode(), bin(entry("d")+entry(strings.Repeat("e", 5000))), bin(entry("d")), 1), uint8(3))
	f.Fuzz(func(t *testing.T, wire string, size uint8) {
		whole, wholeErr := decodeInPieces(t, wire, len(wire)+1)
		cut, cutErr := decodeInPieces(t, wire, int(size)+1)
		// Of an unfinished entry, a fault shows sooner in one piece.
		if wholeErr == nil && cutErr == nil && len(wire) < 8<<10 {
			inputtest.ExpectJSON(t, cut.Events(), inputtest.JSON(whole.Events())...)
			if !slices.Equal(whole.notes, cut.notes) {
				t.Errorf("%q in one piece, and %q in several", whole.notes, cut.notes)
			}
		}
	})
}
