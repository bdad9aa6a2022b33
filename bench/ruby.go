package main

import "fmt"

// ruby compares a one-line script with the mutate filter of the json workload.
func (b *bench) ruby() {
	native := workloads()[1]
	scripted := native
	scripted.check = decoded(func(object map[string]any) { object["agent"] = object["ua"] })
	results := b.compare(native.job().trial(ours(native.config, ""), b.duration), scripted.job().trial(ours("ruby", ""), b.duration))
	share := results[1].rate() / results[0].rate()
	table("A Ruby script that reads a field and sets another", "json workload", "Script", "Share", "Goal")
	row(results[0].String(), results[1].String(), fmt.Sprintf("%.0f%%", 100*share), b.judge("ruby", "60%", share >= 0.6))
}
