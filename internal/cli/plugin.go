package cli

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/BurntSushi/toml"
	"github.com/spf13/cobra"

	"github.com/pipeline/pipeline/internal/cli/scaffold"
	"github.com/pipeline/pipeline/internal/plugin/host/conformance"
	"github.com/pipeline/pipeline/internal/service"
)

func pluginCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "plugin",
		Short: "Start a new plugin, or check one",
		Args:  subcommandOnly,
		RunE:  func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(pluginNew(), pluginCheck())
	return command
}

func pluginNew() *cobra.Command {
	var options scaffold.Options
	command := &cobra.Command{
		Use:   "new DIR --kind input|filter|output",
		Short: "Write a working plugin in Go or Python, and a config to try it with",
		Example: `  pipeline plugin new archive --kind output
  pipeline plugin new length --kind filter --language python`,
		Args: arguments("DIR"),
	}
	command.Flags().StringVar(&options.Kind, "kind", "", "the plugin's `KIND`: input, filter or output")
	command.Flags().StringVar(&options.Language, "language", "go", "the plugin's `LANGUAGE`: go or python")
	command.Flags().StringVar(&options.Checkout, "sdk", "", "the `PATH` of a checkout to build against, in place of a release")
	// These fail only for a flag that does not exist.
	_ = command.MarkFlagRequired("kind")
	_ = command.MarkFlagDirname("sdk")
	_ = command.RegisterFlagCompletionFunc("kind", cobra.FixedCompletions([]string{"input", "filter", "output"}, cobra.ShellCompDirectiveNoFileComp))
	_ = command.RegisterFlagCompletionFunc("language", cobra.FixedCompletions([]string{"go", "python"}, cobra.ShellCompDirectiveNoFileComp))
	command.RunE = func(_ *cobra.Command, args []string) error {
		options.Dir = args[0]
		options.Version = regexp.MustCompile(`^v\d+\.\d+\.\d+$`).FindString(service.Version())
		name, err := scaffold.Write(options)
		if err != nil {
			return usageError{err}
		}
		fmt.Printf("The %s plugin is in %s. In that folder, run:\n\n", options.Kind, options.Dir)
		if strings.EqualFold(options.Language, "python") {
			fmt.Print("  python3 -m venv .venv\n  .venv/bin/pip install -r requirements.txt\n",
				"  pipeline plugin check -- .venv/bin/python main.py\n  pipeline run\n")
			return nil
		}
		if options.Checkout == "" {
			fmt.Println("  go mod tidy")
		}
		fmt.Printf("  go test\n  go build\n  pipeline plugin check -- ./%s\n  pipeline run\n", name)
		return nil
	}
	return command
}

func pluginCheck() *cobra.Command {
	var options conformance.Options
	var settings []string
	command := &cobra.Command{
		Use:   "check [flags] -- COMMAND...",
		Short: "Run the conformance suite on a plugin in any language",
		Long: `Run the conformance suite on a plugin in any language.

The plugin really runs: an output writes the sample events to its destination, and an input is told
that what it sends is safe. Required settings that --config leaves out are made up, with paths in a
temporary folder.`,
		Example: `  pipeline plugin check -- ./archive
  pipeline plugin check --config 'path = "test.csv"' -- python3 csv_output.py`,
		Args: someArguments("COMMAND"),
	}
	command.Flags().SetInterspersed(false)
	command.Flags().StringArrayVar(&settings, "config", nil, "the plugin's settings, as lines of `TOML`; may be repeated")
	command.Flags().StringArrayVar(&options.Env, "env", nil, "a `NAME=VALUE` for the plugin's environment; may be repeated")
	command.Flags().DurationVar(&options.Timeout, "timeout", 30*time.Second, "how long each check may take")
	command.RunE = func(command *cobra.Command, args []string) (err error) {
		if _, err := toml.Decode(strings.Join(settings, "\n"), &options.Config); err != nil {
			return usageError{fmt.Errorf(`--config must be TOML, such as 'path = "out.txt"': %w`, err)}
		}
		for _, pair := range options.Env {
			if strings.Index(pair, "=") < 1 {
				return usageError{errors.New("--env must be NAME=VALUE")}
			}
		}
		if options.Timeout <= 0 {
			return usageError{errors.New("--timeout must be above 0")}
		}
		if options.Dir, err = os.Getwd(); err != nil {
			return err
		}
		options.Args, options.Log = args, slog.New(slog.NewTextHandler(os.Stderr, nil))
		options.Passed = func(rule string) { fmt.Println("ok   ", rule) }
		ctx, stop := signal.NotifyContext(command.Context(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		err = conformance.Run(ctx, options)
		if failure, ok := errors.AsType[*conformance.Failure](err); ok {
			fmt.Println("FAIL ", failure.Rule)
			return failure.Err
		}
		if err == nil {
			fmt.Println("The plugin conforms.")
		}
		return err
	}
	return command
}
