package process

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/pipeline/pipeline/internal/plugin/wire"
	"github.com/pipeline/pipeline/internal/resident"
)

// child is go-plugin's runner. It keeps the plugin's pipes to itself and shows go-plugin nothing but
// the handshake, so that no amount of printing can wedge or confuse it.
type child struct {
	cmd           *exec.Cmd
	trustLifeline bool
	printed       *printed
	socketDir     string
	lifeline      *os.File
	handshake     *io.PipeReader
	exited        chan struct{}

	mu              sync.Mutex
	running, killed bool
	announced       []string // the fields of the handshake
}

func newChild(options Options) (*child, error) {
	path, err := options.locate()
	if err != nil {
		return nil, err
	}
	if err := options.verify(path); err != nil {
		return nil, err
	}
	return &child{
		cmd: &exec.Cmd{
			Path: path,
			Args: append([]string{path}, options.Args[1:]...),
			Dir:  options.Dir,
			Env:  options.environment(),
			// A group of its own keeps Ctrl-C from it, and lets its children be killed with it.
			SysProcAttr: &syscall.SysProcAttr{Setpgid: true},
			// A descendant that left the group may hold the pipes open for ever.
			WaitDelay: 250 * time.Millisecond,
		},
		trustLifeline: options.TrustLifeline,
		printed:       &printed{logger: options.Log},
		exited:        make(chan struct{}),
	}, nil
}

func (c *child) prepare(env []string, socketDir string) {
	c.cmd.Env = append(c.cmd.Env, env...)
	c.socketDir = socketDir
}

func (c *child) Start(context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.killed {
		return context.Canceled
	}
	far, lifeline, err := os.Pipe()
	if err != nil {
		return err
	}
	defer func() { _ = far.Close() }()
	handshake, announce := io.Pipe()
	stdout := c.printed.writer("stdout")
	stderr := c.printed.writer("stderr")
	stdout.claim = c.claimHandshake(announce)
	c.cmd.Stdin = far
	c.cmd.Stdout = stdout
	c.cmd.Stderr = stderr
	// The copy on descriptor 3 keeps the lifeline armed in a program that replaces its stdin.
	c.cmd.ExtraFiles = []*os.File{far}
	if err := resident.StartChild(c.cmd.Start); err != nil {
		_ = lifeline.Close()
		return err
	}
	c.lifeline = lifeline
	c.handshake = handshake
	c.running = true
	if !c.trustLifeline {
		confine(c.cmd.Process.Pid, far)
	}
	go func() {
		_ = c.cmd.Wait() // ProcessState has the outcome
		c.kill()         // whatever it left in its group
		c.mu.Lock()
		c.running = false
		c.mu.Unlock()
		stdout.flush()
		stderr.flush()
		_ = errors.Join(lifeline.Close(), announce.Close())
		close(c.exited)
	}()
	return nil
}

// claimHandshake returns a function that passes on the first line that looks like a handshake.
func (c *child) claimHandshake(announce *io.PipeWriter) func(line []byte) bool {
	// Not anchored at the start, since what was printed before it may lack a newline.
	pattern := regexp.MustCompile(`1\|\d+\|(unix|tcp)\|.+`)
	done := false
	return func(line []byte) bool {
		if done {
			return false
		}
		text := string(pattern.Find(line))
		done = text != ""
		if done {
			c.mu.Lock()
			c.announced = strings.Split(text, "|")
			c.mu.Unlock()
			_, _ = io.WriteString(announce, text+"\n")
		}
		return done && len(text) == len(line)
	}
}

func (c *child) kill() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.killed = true
	if c.running {
		_ = syscall.Kill(-c.cmd.Process.Pid, syscall.SIGKILL)
		_ = c.cmd.Process.Kill() // in case it has left its group
	}
}

// ending says how the process ended, with the most telling thing that it printed.
func (c *child) ending() string {
	return "it ended with " + c.cmd.ProcessState.String() + c.printed.lastWords()
}

// explainStart says why the process, which has been killed, could not be connected to.
func (c *child) explainStart(err error, late bool) error {
	const advice = "a plugin is a program built with plugins/sdk/serve, or one that follows plugin.proto"
	path := c.cmd.Path
	if c.cmd.Process == nil {
		if errors.Is(err, syscall.ENOEXEC) {
			return fmt.Errorf("%q is not a plugin, nor any program that this machine can run: is it built for another, or a script without #!?", path)
		}
		if errors.Is(err, syscall.ENOENT) {
			return fmt.Errorf("%q could not be started: its interpreter or its working directory was not found", path)
		}
		return fmt.Errorf("%q could not be started: %w", path, err)
	}
	<-c.exited
	switch {
	case c.announced == nil && late:
		return fmt.Errorf("%q is not a plugin, or is too slow: it printed no handshake within start_timeout%s; %s", path, c.printed.lastWords(), advice)
	case c.announced == nil:
		return fmt.Errorf("%q is not a plugin, or failed to start: before any handshake %s; %s", path, c.ending(), advice)
	case c.announced[1] != strconv.Itoa(wire.Version):
		return fmt.Errorf("%q speaks plugin protocol version %.20s, and this daemon version %d: rebuild the plugin, or use a daemon that matches it",
			path, c.announced[1], wire.Version)
	}
	return fmt.Errorf("%q failed its handshake: %s%s", path, wire.Text(err.Error()), c.printed.lastWords())
}

// PluginToHost keeps events off the network.
func (c *child) PluginToHost(network, address string) (string, string, error) {
	if network != "unix" {
		return "", "", errors.New("it must listen on a Unix socket in $PLUGIN_UNIX_SOCKET_DIR")
	}
	return network, address, nil
}

func (c *child) HostToPlugin(network, address string) (string, string, error) {
	return network, address, nil
}

func (c *child) Wait(context.Context) error {
	<-c.exited
	return nil
}

func (c *child) Kill(context.Context) error {
	c.kill()
	return nil
}

// ID is empty for a process that never started, which tells go-plugin that there is nothing to end.
func (c *child) ID() string {
	if c.cmd.Process == nil {
		return ""
	}
	return strconv.Itoa(c.cmd.Process.Pid)
}

func (c *child) Name() string                    { return c.cmd.Path }
func (c *child) Stdout() io.ReadCloser           { return c.handshake }
func (c *child) Stderr() io.ReadCloser           { return io.NopCloser(strings.NewReader("")) }
func (c *child) Diagnose(context.Context) string { return "" }
