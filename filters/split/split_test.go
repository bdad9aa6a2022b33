package split

import (
	"strings"
	"testing"

	"github.com/pipeline/pipeline/filters/internal/filtertest"
)

func TestSplitting(t *testing.T) {
	const tooLarge = `","tags":["_split_too_large"]}`
	heavy := `{"a":"` + strings.Repeat("x", 2000) + `","message":"` + strings.Repeat(`1\n`, 400)
	lines := `{"message":"` + strings.Repeat(`a line of some length\n`, 500)
	filtertest.Check(t, Spec(), []filtertest.Case{
		{Name: "text is split in order, without empty pieces", In: "a\n\nb\nc\n", Want: `{"message":"a"}` + "\n" + `{"message":"b"}` + "\n" + `{"message":"c"}`},
		{
			Name:     "each copy has the other fields, and its own changes",
			Settings: "field = 'r'\ntarget = 'o.r'\nremove = 'r'\nadd_fields = { o.n = '%{o.r.n}' }",
			In:       `{"r":[{"n":1},null,{"n":2}],"o":{"k":0}}`,
			Want:     `{"o":{"k":0,"r":{"n":1},"n":"1"}}` + "\n" + `{"o":{"k":0,"r":{"n":2},"n":"2"}}`,
		},
		{Name: "text without the terminator is left alone", Settings: "terminator = '--'\nadd_tags = 'x'", In: "a-b", Want: `{"message":"a-b"}`},
		{Name: "so is an empty list", In: `{"message":[],"a":1}`, Want: `{"message":[],"a":1}`},
		{Name: "another type is tagged", In: `{"message":1}`, Want: `{"message":1,"tags":["_split_type_failure"]}`},
		{Name: "so is a blocked target", Settings: "target = 'a.b'", In: `{"message":[1,2],"a":1}`, Want: `{"message":[1,2],"a":1,"tags":["_split_type_failure"]}`},
		{Name: "growth is bounded", In: heavy + `"}`, Want: heavy + tooLarge},
		{Name: "and so is size", Settings: "max_size = '64KiB'", In: lines + `"}`, Want: lines + tooLarge},
		{Name: "a field that every copy keeps counts", Settings: "target = 'line'", In: lines + `"}`, Want: lines + tooLarge},
		{
			Name:     "one that is removed does not",
			Settings: "target = 'line'\nremove = 'message'",
			In:       lines + `"}`,
			Want:     strings.TrimSpace(strings.Repeat(`{"line":"a line of some length"}`+"\n", 500)),
		},
	})
}

func TestAnEventWhoseCopiesHaveNoRoomStaysWhole(t *testing.T) {
	const generous = "max_size = '256MiB'\nmax_growth = 1000000\n"
	many := `{"message":[` + strings.Repeat("1,", 100_000) + `1]`
	some := `{"pad":"` + strings.Repeat("x", 100_000) + `","message":[` + strings.Repeat("1,", 200) + `1]`
	filtertest.Check(t, Spec(), []filtertest.Case{
		{Name: "too many", Settings: generous, In: many + `}`, Want: many + `,"tags":["_scratch_limit"]}`},
		{Name: "they grow on success", Settings: generous + "add_fields = { again = '%{pad}' }", In: some + `}`, Want: some + `,"tags":["_scratch_limit"]}`},
	})
}

func TestSplittingAllocatesNothing(t *testing.T) {
	filtertest.CheckNoAllocations(t, Spec(), "", `{"message":[1,"a",{}]}`)
	filtertest.CheckNoAllocations(t, Spec(), "", "a\nb")
}
