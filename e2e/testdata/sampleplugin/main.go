// Sampleplugin serves a built-in or a sample component as a plugin.
//
//	sampleplugin input|filter|output TYPE
package main

import (
	"os"
	"slices"

	"github.com/pipeline/pipeline/e2e/testdata/sample"
	"github.com/pipeline/pipeline/plugins/sdk"
	"github.com/pipeline/pipeline/plugins/sdk/serve"
)

func main() {
	switch components := sample.Components(); os.Args[1] {
	case "input":
		serve.Input(chosen(components.Inputs))
	case "filter":
		serve.Filter(chosen(components.Filters))
	default:
		serve.Output(chosen(components.Outputs))
	}
}

func chosen[C any](specs []sdk.Spec[C]) sdk.Spec[C] {
	return specs[slices.IndexFunc(specs, func(spec sdk.Spec[C]) bool { return spec.Name == os.Args[2] })]
}
