//go:build soak

package soak

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/pipeline/pipeline/e2e/harness"
	"github.com/pipeline/pipeline/internal/shipper"
)

// addShippers gives each of the other products' protocols an input and a sender. Those that are acknowledged
// go to a pipeline that makes them safe, which the seed picks, and the others to "streams". The connections
// of all of them do not fit in a small limit beside the rest, so there the seed picks two of the former.
func (s *soak) addShippers() {
	inputs := map[string]string{"durable": "", "confirmed": "", "streams": ""}
	protocols := shipper.Protocols()
	s.random.Shuffle(len(protocols), func(i, j int) { protocols[i], protocols[j] = protocols[j], protocols[i] })
	acknowledged := 0
	for _, protocol := range protocols {
		if protocol.Acknowledged {
			acknowledged++
			if acknowledged > 2 && *limit < 128 {
				continue
			}
		}
		s.counts["input "+protocol.Name]++
		s.addresses[protocol.Name] = harness.Address(s.t)
		keys := fmt.Sprintf("name = %q, "+protocol.Keys, protocol.Name, s.addresses[protocol.Name])
		switch {
		case !protocol.Acknowledged:
			inputs["streams"] += "{ " + keys + " },"
		case acknowledged%2 == 0:
			inputs["durable"] += "{ " + keys + " },"
		default:
			inputs["confirmed"] += "{ " + keys + `, ack = "delivered" },`
		}
		s.senders = append(s.senders, &sender{soak: s, kind: protocol.Name, random: rand.New(rand.NewPCG(*seed, uint64(1+len(s.senders))))})
	}
	for pipeline, text := range inputs {
		s.settings = append(s.settings, "@"+pipeline+" shippers@", text)
	}
}

// protocol returns the sender's, if it is one of those.
func (s *sender) protocol() (shipper.Protocol, bool) {
	all := shipper.Protocols()
	i := slices.IndexFunc(all, func(p shipper.Protocol) bool { return p.Name == s.kind })
	return all[max(i, 0)], i >= 0
}

// ship expects what is acknowledged. Of the rest, the oracle sees only that what arrives is whole and in order.
func (s *sender) ship(ctx context.Context) error {
	protocol, _ := s.protocol()
	timeout := time.Duration(1+s.random.IntN(20)) * time.Second
	if !protocol.Acknowledged {
		timeout = time.Hour // giving up would leave half a message
	}
	client, err := protocol.Dial(s.addresses[s.kind], timeout)
	if err != nil {
		return err
	}
	defer func() { _ = client.Close() }()
	for s.more(ctx) {
		texts, expect := s.events(false)
		if s.datagram() {
			texts = texts[:min(len(texts), 50)]
		}
		if err := client.Send(texts); err != nil {
			if errors.Is(err, shipper.ErrRejected) {
				s.t.Errorf("good events from the %s sender: %v", s.kind, err)
			}
			return err
		}
		if protocol.Acknowledged {
			expect()
		}
		s.progress.Add(1)
	}
	return nil
}

func (s *sender) datagram() bool { return strings.HasSuffix(s.kind, "udp") }
