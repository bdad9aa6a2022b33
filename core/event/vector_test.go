package event

import (
	"bytes"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// guarded returns size bytes that end where an unreadable page begins.
func guarded(t *testing.T, size int) []byte {
	page := os.Getpagesize()
	memory, err := unix.Mmap(-1, 0, 2*page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err == nil {
		t.Cleanup(func() { _ = unix.Munmap(memory) })
		err = unix.Mprotect(memory[page:], unix.PROT_NONE)
	}
	if err != nil {
		t.Fatal(err)
	}
	return memory[page-size : page : page]
}

func TestEveryWayToEscapeAgreesAndStaysWithinItsMemory(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	source, target := guarded(t, 512), guarded(t, 4096)
	for range 20_000 {
		rarity := 1 + random.IntN(80)
		for i := range source {
			source[i] = byte(0x20 + random.IntN(0xE0))
			if random.IntN(rarity) == 0 {
				source[i] = "\"\\\"\\\n\x00\x1f\x02"[random.IntN(8)]
			}
		}
		end := len(source) - random.IntN(3*copySlack)
		text := source[end-random.IntN(300) : end]
		want := appendEscaped(nil, text)
		for name, escape := range map[string]func(dst, text []byte) int{"this platform's": copyEscaped, "by words": copyEscapedByWords} {
			dst := target[len(target)-len(want)-copySlack:]
			if got := dst[:escape(dst, text)]; !bytes.Equal(got, want) {
				t.Fatalf("%s: got %q, want %q", name, got, want)
			}
		}
	}
}

// randomObject returns an object whose tokens have many lengths. Half of the objects have a byte that is wrong.
func randomObject(random *rand.Rand) []byte {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	text := func(longest int) string {
		return `"` + strings.Repeat(pick("a", "b", ":", ",", "}", "7"), random.IntN(longest)) + pick("", "", "", "", "", "", "é", `\"`) + `"`
	}
	members := make([]string, random.IntN(10))
	for i := range members {
		number := pick("", "-") + pick("0", "1", "9", "10", "987654321") + pick("", "", ".0", ".95") + pick("", "", "", "e1")
		other := pick("true", "false", "null", "[1]", `{"a":"b"}`, " 1")
		members[i] = pick(text(8), text(8), text(70), `"@timestamp"`) + ":" + pick(text(20), text(150), number, other)
	}
	object := []byte("{" + strings.Join(members, ",") + "}")
	if random.IntN(2) == 0 {
		const wrong = "\"\\\x00\x1f ,:.-/019e}\xff"
		object[1+random.IntN(len(object)-1)] = wrong[random.IntN(len(wrong))]
	}
	return object
}

func TestObjectsOpenAlikeWithAndWithoutVectors(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	memory := guarded(t, 4096)
	for range 30_000 {
		whole := randomObject(random)
		text := whole
		if random.IntN(4) == 0 {
			text = whole[:1+random.IntN(len(whole))] // and the rest of it lies beyond
		}
		room := memory[len(memory)-len(text)-membersSlack:]
		copy(room, whole)
		got := tree{bytes: room[:0], nodes: make([]node, 0, 2+random.IntN(20))}
		want := tree{bytes: make([]byte, 0, len(text))} // which leaves vectors no room
		gotID, gotTidy := got.parseSent(text)
		wantID, wantTidy := want.parseSent(text)
		if gotID != wantID || gotTidy != wantTidy || !slices.Equal(got.nodes, want.nodes) {
			t.Fatalf("%q: got the nodes %v, want %v", text, got.nodes, want.nodes)
		}
		if got.openedKeys != want.openedKeys || got.mayHaveReserved != want.mayHaveReserved {
			t.Fatalf("%q: the keys are sketched differently", text)
		}
	}
}
