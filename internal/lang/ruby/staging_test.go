package ruby

import (
	"testing"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/plugins/sdk"
)

func pipelineEnv(t *testing.T) sdk.Env {
	account := accounting.NewPool(nil).NewBudget(64<<20, accounting.Watermarks{High: 0.8, Low: 0.5}).Open("test")
	t.Cleanup(func() {
		if err := account.Close(); err != nil {
			t.Error(err)
		}
	})
	return sdk.Env{Memory: account}
}

func start(t *testing.T, env sdk.Env, limits Limits, init, code string) *Script {
	t.Helper()
	p, script := compile(limits, init, code)
	if err := p.Open(env); err != nil {
		t.Fatalf("%s: %v", init, err)
	}
	t.Cleanup(p.Close)
	return script
}

func expectValue(t *testing.T, script *Script, after, want string) {
	t.Helper()
	e := event.New()
	err := script.Run(e)
	if got := e.Get(event.PathOf("v")).String(); err != nil || got != want {
		t.Errorf("after %s\n got %s, %v\nwant %s", after, got, err, want)
	}
}

func TestAReloadThatFailsLeavesTheGlobalsAsTheyWere(t *testing.T) {
	env := pipelineEnv(t)
	running := start(t, env, DefaultLimits(), `$d = { 1 => "old" }; $l = [1]; $s = Set[1]; $o = Struct.new(:a).new(1); @@n = 1`,
		`event.set("v", [$d, $l, $s.to_a, $o.a, @@n, $new, $l.frozen?].inspect)`)
	running.program.Commit()
	const want = `[{1=>"old"}, [1], [1], 1, 1, nil, false]`
	for _, change := range []string{
		`$d = {}`, `@@n += 1`, `$new = 1`, `$d.clear`, `$d[1] = 2`, `99.times { |i| $d[i] = i }`, `$d[1] << "er"`,
		`$l[0] = 2`, `$l.shift`, `$l.freeze`, `$s << 2`, `$s.clear`, `$o.a = 2`,
	} {
		failing, _ := compile(DefaultLimits(), change+"; raise 'no'", "")
		if failing.Open(env) == nil {
			t.Fatal("it has opened")
		}
		expectValue(t, running, change+" and an exception", want)
		start(t, env, DefaultLimits(), change, "").program.Close()
		expectValue(t, running, change+" and another component's failure", want)
	}
}

func TestTheGlobalsOfAReloadApplyOnceItIsCommitted(t *testing.T) {
	env := pipelineEnv(t)
	running := start(t, env, DefaultLimits(), `$a = "old"; $n = 0`, `event.set("v", "#{$a} #{$b} #{$n += 1}")`)
	running.program.Commit()
	first := start(t, env, DefaultLimits(), `$a = "new"; $n ||= 0`, "")
	second := start(t, env, DefaultLimits(), `$b = $a + "er"`, "")
	expectValue(t, running, "opening", "old  1")
	first.program.Commit()
	second.program.Commit()
	expectValue(t, running, "the commit", "new newer 2")
	first.program.Close()
	expectValue(t, running, "a later removal", "new newer 3")
}

func TestAReloadCanReplaceAGlobalThatTakesMostOfTheLimit(t *testing.T) {
	env := pipelineEnv(t)
	for range 2 {
		start(t, env, Limits{Steps: 1e6, Bytes: 1 << 20, State: 1 << 20}, `$d = "x" * 700_000`, "").program.Commit()
	}
}
