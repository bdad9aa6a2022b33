package mutate

import (
	"strings"
	"testing"

	"github.com/pipeline/pipeline/filters/internal/filtertest"
)

func TestGrowthPastTheScratchBoundLeavesTheFieldWhole(t *testing.T) {
	const refused = `,"tags":["_scratch_limit","_mutate_error"]}`
	text := `{"message":"` + strings.Repeat("a,", 400_000) + `"`
	list := `{"message":[` + strings.Repeat("1,", 100_000) + `1]`
	filtertest.Check(t, Spec(), []filtertest.Case{
		{Name: "a template", Settings: "set = { message = '" + strings.Repeat("%{message}", 50) + "' }", In: text + "}", Want: text + refused},
		{Name: "gsub", Settings: "gsub = [{ field = 'message', pattern = 'a', replacement = 'aaaaaaaaaaaaaa' }]", In: text + "}", Want: text + refused},
		{Name: "join", Settings: "join = { message = '" + strings.Repeat("-", 1000) + "' }", In: list + "}", Want: list + refused},
		{Name: "compute", Settings: "compute = { message = 'repeat(message, 100)' }", In: text + "}", Want: text + refused},
	})
}

func TestManyOperationsOnALargeFieldFitTheScratchBound(t *testing.T) {
	swap := strings.Repeat("{ field = 'message', pattern = '^a', replacement = 'b' }, { field = 'message', pattern = '^b', replacement = 'a' },", 6)
	in := `{"message":"` + strings.Repeat("a"+strings.Repeat(" ", 2000)+`\n`, 450) + `"}`
	filtertest.Check(t, Spec(), []filtertest.Case{{Name: "gsub", Settings: "gsub = [" + swap + "]", In: in, Want: in}})
}
