package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/pipeline/pipeline/internal/admin"
)

const (
	// rateSample is how far apart the two looks are from which a single report takes its rates.
	rateSample    = 500 * time.Millisecond
	watchInterval = time.Second
)

func statusCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "status [PIPELINE...]",
		Short: "Show rates, memory and lag of a running daemon, and why anything is stuck",
		Example: `  pipeline status
  pipeline status web --watch
  pipeline status --json | jq '.pipelines[] | select(.state == "stuck")'`,
		ValidArgsFunction: func(command *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
			return runningNames(command, nil), cobra.ShellCompDirectiveNoFileComp
		},
	}
	watch := command.Flags().BoolP("watch", "w", false, "refresh every second, until interrupted")
	asJSON := command.Flags().Bool("json", false, "print JSON, with counters in place of rates")
	command.MarkFlagsMutuallyExclusive("watch", "json")
	return remote(command, func(ctx context.Context, client *admin.Client, pipelines []string) error {
		first, err := client.Status(ctx, pipelines...)
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(first)
		}
		time.Sleep(rateSample)
		if *watch {
			return watchStatus(ctx, client, pipelines, first)
		}
		second, err := client.Status(ctx, pipelines...)
		if err == nil {
			_, err = fmt.Print(admin.Report(second, first))
		}
		return err
	})
}

func printJSON(value any) error {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(value); err != nil {
		return err
	}
	lines := strings.Split(text.String(), "\n")
	for i, line := range lines {
		lines[i] = admin.Printable(line)
	}
	_, err := fmt.Print(strings.Join(lines, "\n"))
	return err
}

// watchStatus outlasts a restart of the daemon.
func watchStatus(ctx context.Context, client *admin.Client, pipelines []string, before *admin.Status) error {
	const clearScreen = "\x1b[H\x1b[2J"
	for ; ; time.Sleep(watchInterval) {
		var report string
		if status, err := client.Status(ctx, pipelines...); err != nil {
			report = err.Error() + "\n"
		} else {
			report, before = admin.Report(status, before), status
		}
		if window, err := unix.IoctlGetWinsize(int(os.Stdout.Fd()), unix.TIOCGWINSZ); err == nil && window.Row > 2 && window.Col > 0 {
			report = clearScreen + fit(report, int(window.Row), int(window.Col))
		} else {
			report += "\n"
		}
		if _, err := fmt.Print(report); err != nil {
			return err
		}
	}
}

// fit cuts a report to a screen, so that its top, where the problems are, stays in view.
func fit(report string, rows, columns int) string {
	rows -= 2 // for the note and the cursor
	end := 0
	for line := range strings.Lines(report) {
		rows -= 1 + max(0, utf8.RuneCountInString(line)-2)/columns
		if rows < 0 {
			return report[:end] + "(more: name the pipelines to watch)\n"
		}
		end += len(line)
	}
	return report
}
