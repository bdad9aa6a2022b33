package harness

import (
	"bytes"
	"reflect"
	"testing"
)

func TestOracleNamesEachKindOfFault(t *testing.T) {
	o := NewOracle()
	text, expect := o.Lines(7, 6, 100)
	expect()
	unsent, _ := o.Lines(8, 1, 10)
	lines := bytes.Split(text, []byte("\n"))
	flipped := bytes.Clone(lines[4])
	flipped[50] ^= 1
	for _, line := range [][]byte{
		[]byte(`{"message":"` + string(lines[0]) + `"}`), lines[2], lines[1], lines[2], flipped,
		append(lines[5][:40:40], lines[5]...), unsent, []byte("invented"),
	} {
		o.Observe(line)
	}
	got := o.Report()
	got.examples = nil
	want := Report{Expected: 6, Delivered: 4, Missing: 3, Unexpected: 1, Repeated: 1, Altered: 3, Reordered: 1}
	if !reflect.DeepEqual(got, want) || len(lines[0]) != 100 {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestOracleFindsAGapAmongEventsThatWereNotExpected(t *testing.T) {
	o := NewOracle()
	text, _ := o.Lines(7, 6, 100)
	o.Expect(7, 0, 2)
	lines := bytes.Split(text, []byte("\n"))
	for _, number := range []int{0, 2, 4} {
		o.Observe(lines[number])
	}
	want := StreamReport{Expected: 2, Missing: 1, Unexpected: 2, Skipped: 2, Highest: 4}
	if got := o.Streams()[7]; got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
