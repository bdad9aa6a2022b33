package logstash

import (
	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// maxEventSize stands in for Logstash's lack of a limit. It grows from 1 MiB at the least memory.limit to
// what Beats and the multiline codec allow, 10 MiB, at the default one.
func maxEventSize(settings config.Table) sdk.Size {
	const (
		mebibyte                 = 1 << 20
		least, most              = 1, 10
		leastLimit, defaultLimit = 64, 256
	)
	// The limit may come from the cgroup, so only a plan can tell it.
	bare, err := config.Build(config.Tree{Settings: settings})
	if err != nil {
		return most * mebibyte // the whole config has that fault too
	}
	limit := min(max(bare.Plan.Limit/mebibyte, leastLimit), defaultLimit)
	return (least + (most-least)*(limit-leastLimit)/(defaultLimit-leastLimit)) * mebibyte
}
