package logstash

import (
	"fmt"
	"slices"

	"github.com/pipeline/pipeline/internal/config"
)

// absentAddresses reports the outputs that send to an address which no input of the tree has.
func absentAddresses(tree config.Tree) (absent []config.Diagnostic) {
	addresses := map[any]bool{}
	for _, p := range tree.Pipelines {
		for _, in := range p.Inputs {
			if in.Type == "pipeline" {
				addresses[in.Settings.Values["address"]] = true
			}
		}
	}
	for _, p := range tree.Pipelines {
		for _, out := range p.Outputs {
			destinations, _ := out.Settings.Values["send_to"].([]string)
			for _, address := range destinations {
				if !addresses[address] {
					message := fmt.Sprintf("no pipeline input has the address %q: correct it, or list a pipeline that has it in pipelines.yml", address)
					absent = append(absent, out.Settings.Diagnose("pipeline output", "send_to", message))
				}
			}
		}
	}
	return absent
}

// hasAllPipelines reports whether the tree is known to be all that is to run. One pipeline may be a part.
func hasAllPipelines(tree config.Tree) bool {
	isUnread := func(p config.PipelineNode) bool { return len(p.Inputs) == 0 }
	return len(tree.Pipelines) > 1 && !slices.ContainsFunc(tree.Pipelines, isUnread)
}
