package cli

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
)

// arguments checks that a command has exactly the arguments that its usage gives these names.
func arguments(names ...string) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		switch {
		case len(args) < len(names):
			return missingArgument(command, names[len(args)])
		case len(args) > len(names):
			extra := args[len(names)]
			return fmt.Errorf("unexpected argument %q: %s", extra, extraArgumentAdvice(command, extra))
		}
		return nil
	}
}

// someArguments checks that a command has at least one argument.
func someArguments(name string) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) == 0 {
			return missingArgument(command, name)
		}
		return nil
	}
}

func missingArgument(command *cobra.Command, name string) error {
	return fmt.Errorf("%s is missing: write %s", name, usage(command))
}

func usage(command *cobra.Command) string { return command.Parent().CommandPath() + " " + command.Use }

// extraArgumentAdvice guesses what an argument was meant for. Most often it is a config without its flag.
func extraArgumentAdvice(command *cobra.Command, extra string) string {
	flags := command.Flags()
	takesTOML := flags.ShorthandLookup("c") != nil
	takesLogstash := flags.Lookup("path.config") != nil
	extension := strings.ToLower(filepath.Ext(extra))
	isConfig := extension == ".toml" || extension == ".conf"
	switch {
	case command.Name() == "try" && !isConfig:
		return "try reads events from stdin, so write < " + extra
	case takesTOML && flags.Changed("config"):
		return "-c takes one path: " + severalFiles["c"]
	case takesLogstash && flags.Changed("path.config"):
		return "-f takes one path: " + severalFiles["f"] + " in quotes"
	case takesLogstash && (extension == ".conf" || !takesTOML):
		return "to name a Logstash config, write -f " + extra
	case takesTOML:
		return "to name a config, write -c " + extra
	case flags.Lookup("output") != nil:
		return "to name an output, write --output " + extra
	}
	return "write " + usage(command)
}

// subcommandOnly refuses an argument that names none of a command's subcommands.
func subcommandOnly(command *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	var names []string
	for _, subcommand := range command.Commands() {
		names = append(names, subcommand.Name())
	}
	return fmt.Errorf("unknown command %q for %q: choose from %s", args[0], command.CommandPath(), strings.Join(names, ", "))
}
