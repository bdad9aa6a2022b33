package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/pipeline/pipeline/e2e/harness"
)

type chartGroup struct {
	name string
	bars []bar
}

type bar struct {
	name string
	rate float64
}

// draw writes a bar chart of the workloads' rates, which reads on a light page and a dark one.
func (b *bench) draw(groups []chartGroup) {
	const left, longest, pitch, gap = 80, 480, 18, 12
	top := 0.0
	for _, group := range groups {
		for _, bar := range group.bars {
			top = max(top, bar.rate)
		}
	}
	var body strings.Builder
	y := 34
	for _, group := range groups {
		fmt.Fprintf(&body, `<text x="0" y="%d" font-weight="bold">%s</text>`+"\n", y+12, group.name)
		for i, bar := range group.bars {
			colour, width := "#9aa4b2", max(longest*bar.rate/top, 1)
			if i == 0 {
				colour = "#2f81f7"
			}
			fmt.Fprintf(&body, `<rect x="%d" y="%d" width="%.0f" height="15" rx="2" fill="%s"/><text x="%.0f" y="%d">%s %.2f</text>`+"\n",
				left, y, width, colour, left+width+6, y+12, bar.name, bar.rate/1e6)
			y += pitch
		}
		y += gap
	}
	svg := fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="680" height="%d" font-family="sans-serif" font-size="13" fill="#768390">
<text x="0" y="16" font-size="15" font-weight="bold">Millions of events a second</text>
%s</svg>
`, y, body.String())
	must(func(t harness.T) {
		if err := os.WriteFile(b.chart, []byte(svg), 0o644); err != nil {
			t.Fatalf("%v", err)
		}
	})
}
