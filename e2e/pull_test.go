package e2e

import "testing"

func TestAPulledDeliveryComesAgainUntilItIsAcknowledged(t *testing.T) {
	t.Parallel()
	for name, pipeline := range map[string]string{"memory": "", "wal": walQueue} {
		t.Run(name, func(t *testing.T) {
			n := startPulledNode(t, pulledKeys{pipeline: pipeline, output: `ack_timeout = "500ms"`})
			poll := func() string {
				t.Helper()
				id, events := n.poll()
				if events != "one\ntwo\n" {
					t.Fatalf("got %q", events)
				}
				return id
			}
			expectPost(t, 204, "", n.output+"/poll", "")
			expectPost(t, 200, "ok", n.input, "one\ntwo")
			beforeRestart := poll()
			n.Stop()
			n.Start()
			expectPost(t, 409, "STALE_DELIVERY", n.output+"/ack/"+beforeRestart, "")

			first := poll()
			poll() // after ack_timeout
			expectPost(t, 409, "STALE_DELIVERY", n.output+"/nack/"+first, "")
			expectPost(t, 204, "", n.output+"/ack/"+first, "")
			expectPost(t, 200, "ok", n.input, "three")
			n.expectEvents("three")
			n.Stop()
		})
	}
}
