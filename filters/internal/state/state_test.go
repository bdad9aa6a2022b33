package state

import (
	"fmt"
	"testing"

	"github.com/pipeline/pipeline/core/accounting"
)

func TestCachesShareAThirdOfTheFloorAndGiveItBack(t *testing.T) {
	account := accounting.NewPool(nil).NewBudget(3<<20, accounting.Watermarks{High: 0.8, Low: 0.5}).Open("test")
	first, second := NewCache[int](account, 1e6), NewCache[int](account, 1e6)
	for _, c := range []*Cache[int]{first, second} {
		for i := range 20_000 {
			c.Put(fmt.Append(nil, i), i, 100)
			c.Get([]byte("0"))
		}
		if c.Get([]byte("0")) == nil || c.Get([]byte("1")) != nil || *c.Get([]byte("19999")) != 19999 || c.Evicted() == 0 {
			t.Errorf("a cache of %d entries did not keep just those in use", c.Len())
		}
	}
	if u := account.Usage(); u.Pinned > u.Floor/3+step || u.Pinned < u.Floor/4 || int(u.Pinned) < 200*(first.Len()+second.Len()) {
		t.Errorf("%d and %d entries are charged as %+v", first.Len(), second.Len(), u)
	}
	before := first.Len()
	first.Put([]byte("huge"), 0, 1<<20)
	if first.Len() != before {
		t.Errorf("an entry that could never fit took the place of %d", before-first.Len())
	}
	first.Expire(func(*int) bool { return true })
	if pinned := account.Usage().Pinned; pinned > 3*step {
		t.Errorf("%d bytes are held after the entries expired", pinned)
	}
	first.Close()
	second.Close()
	if err := account.Close(); err != nil {
		t.Error(err)
	}
}
