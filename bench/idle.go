package main

import (
	"fmt"
	"net"
	"time"

	"github.com/pipeline/pipeline/e2e/harness"
)

// timeToReady launches a daemon, and returns how long its last input took to listen.
func timeToReady(t harness.T, d *harness.Daemon, last string) time.Duration {
	began := time.Now()
	for d.Launch(); ; time.Sleep(500 * time.Microsecond) {
		if conn, err := net.Dial("tcp", last); err == nil {
			ready := time.Since(began)
			_ = conn.Close()
			d.AwaitLog("msg=ready")
			return ready
		}
		if d.Exited() || time.Since(began) > harness.Patience {
			t.Fatalf("the daemon did not start")
		}
	}
}

func (b *bench) idle() {
	const watch = 10 * time.Second
	table("Idle", "Pipelines", "Ready in", "Peak memory", "CPU", "Goal")
	for _, pipelines := range []int{1, 1000} {
		must(func(t harness.T) {
			config, addresses := relays(t, pipelines, harness.Address(t))
			d := harness.New(t, config)
			ready := timeToReady(t, d, addresses[pipelines-1])
			before := d.CPU()
			time.Sleep(watch)
			cpu, peak := 100*(d.CPU()-before).Seconds()/watch.Seconds(), d.PeakMemory()
			goal, met := "2% CPU", cpu < 2
			if pipelines == 1 {
				goal, met = "100 ms, 30 MiB, 0.5% CPU", ready < 100*time.Millisecond && peak < 30<<20 && cpu < 0.5
			}
			row(fmt.Sprint(pipelines), ms(ready), mib(peak), fmt.Sprintf("%.1f%%", cpu), b.judge(fmt.Sprint(pipelines, " idle"), goal, met))
		})
	}
}
