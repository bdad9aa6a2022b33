package drop

import (
	"slices"
	"testing"

	"github.com/pipeline/pipeline/filters/internal/filtertest"
	"github.com/pipeline/pipeline/internal/settings/settingstest"
)

func TestTheGivenShareOfEventsIsDropped(t *testing.T) {
	// The margin for a quarter is eleven standard deviations.
	for settings, kept := range map[string][2]int{"": {0, 0}, "percentage = 0": {10_000, 10_000}, "percentage = 25": {7_000, 8_000}} {
		runner := filtertest.NewRunner(settingstest.Build(t, Spec(), settings), slices.Repeat([]string{"x"}, 10_000)...)
		if n := len(runner.Run(t)); n < kept[0] || n > kept[1] {
			t.Errorf("%q kept %d of 10,000 events", settings, n)
		}
	}
}
