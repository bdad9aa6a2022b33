package regex

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestAFullCacheEvictsOnlyAPartAndSparesWhatIsInUse(t *testing.T) {
	const limit = 256 << 10
	SetCacheSize(1)
	SetCacheSize(limit)
	defer SetCacheSize(BaseCacheSize)
	m, busy := new(Matcher), mustCompile(t, `busy (\d+)`)
	var all []*Regexp
	evictions := 0
	for i := range 500 {
		m.Find(busy, []byte("busy 1"), 0)
		re := mustCompile(t, fmt.Sprintf(`once%d (\w+)`, i))
		all = append(all, re)
		if m.Find(re, fmt.Appendf(nil, "once%d x", i), 0) == nil {
			t.Fatalf("expression %d does not match", i)
		}
		if busy.dfa.Load() == nil {
			evictions++
		}
	}
	held := 0
	for _, re := range append(all, busy) {
		if d := re.dfa.Load(); d != nil {
			held += d.charged
		}
	}
	// The first time round, the hand finds that all have been used.
	if held > limit || held < limit*3/4 || evictions > 1 {
		t.Errorf("the automata hold %d bytes of %d, and the busy one was evicted %d times", held, limit, evictions)
	}
}

func TestARunEndsAtTheSameByteOnEveryProcessor(t *testing.T) {
	character := rapid.SampledFrom([]byte("aaaaaaaaaaaaaaaaaaaaaaaa\"\\ \n\x00!\x7f\x80\xff"))
	rapid.Check(t, func(t *rapid.T) {
		stop := rapid.SampledFrom([]byte("\x00\"\\"))
		r := run{
			below: rapid.SampledFrom([]byte{0, '\n' + 1, ' ' + 1}).Draw(t, "below"),
			stops: [2]byte{stop.Draw(t, "first"), stop.Draw(t, "second")},
			high:  rapid.SampledFrom([]byte{0, 0x80}).Draw(t, "high"),
		}
		text := rapid.SliceOfN(character, 10, 80).Draw(t, "text")
		for pos := range len(text) + 1 {
			if got, want := r.end(text, pos), r.endByWords(text, pos); got != want {
				t.Fatalf("from %d it ends at %d, and by words at %d", pos, got, want)
			}
		}
	})
}

func TestASearchFindsItsCapturesWhileAnotherExtendsTheAutomaton(t *testing.T) {
	const pattern = `(?:xy)+ (a)(b)(c)(d)(e)(f|%d)` // equal patterns would share an automaton
	// A long text keeps its search within the first table, while the short one adds links.
	long := []byte(strings.Repeat("xy", 1_000_000) + " abcdef")
	want := new(Matcher).Find(mustCompile(t, fmt.Sprintf(pattern, 99)), long, 0)
	for i := range 20 {
		re := mustCompile(t, fmt.Sprintf(pattern, i))
		new(Matcher).Find(re, []byte("xyxyxy"), 0)
		other := time.AfterFunc(time.Millisecond, func() { new(Matcher).Find(re, []byte("xyxy abcdef"), 0) })
		if got := new(Matcher).Find(re, long, 0); !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
		other.Stop()
	}
}
