package config

import (
	"github.com/pipeline/pipeline/internal/lang/regex"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// assetTally adds up what a config's filters and conditions keep in memory.
type assetTally struct {
	seen                  map[any]bool
	size, mapped, loading int
	automata              int // that the regular expressions would build
}

// assets returns the memory to set aside for the config's assets, in whole mebibytes: all of them,
// and the largest being replaced in a reload. The base reserve holds the first mebibyte. mapped is the
// part of that which is not on the Go heap. automata is what those of regular expressions could use on
// top of all that, beyond their part of the base reserve.
func (c *Config) assets() (all, mapped, automata sdk.Size) {
	t := assetTally{seen: map[any]bool{}}
	for _, pipeline := range c.Pipelines {
		t.addFilters(pipeline.Filters)
		for _, output := range pipeline.Outputs {
			t.add(output.Condition)
		}
	}
	all = sdk.Size(t.size+t.loading) / mebibyte * mebibyte
	return all, min(sdk.Size(t.mapped), all), sdk.Size(max(t.automata-regex.BaseCacheSize, 0))
}

func (t *assetTally) addFilters(filters []*Filter) {
	// filterSize is what any filter keeps beside its assets: settings, counts and a logger. It includes the room
	// without which the collector would never rest.
	const filterSize = 12 << 10
	for _, f := range filters {
		t.size += filterSize
		t.add(f.Instance)
		t.add(f.Condition)
		t.addFilters(f.Then)
		t.addFilters(f.Else)
	}
}

func (t *assetTally) add(component any) {
	holder, ok := component.(sdk.AssetHolder)
	if !ok {
		return
	}
	for _, asset := range holder.Assets() {
		if asset.ID == nil || !t.seen[asset.ID] {
			t.seen[asset.ID] = true
			t.size += asset.Size
			t.mapped += asset.Mapped
			t.loading = max(t.loading, asset.Loading)
			if re, ok := asset.ID.(*regex.Regexp); ok {
				t.automata += re.CacheSize()
			}
		}
	}
}
