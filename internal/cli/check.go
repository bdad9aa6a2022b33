package cli

import (
	"fmt"
	"io"
	"os"
	"slices"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/internal/admin"
	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/plugins/sdk"
)

func checkCommand(catalog config.Catalog) *cobra.Command {
	command := &cobra.Command{
		Use:   "check",
		Short: "Check a config for errors and likely mistakes, without running it",
		Long: `Check a config without running it. Every error is listed with its file and line. Warnings point out
what is valid but probably a mistake. For a valid config, it shows how the memory limit is divided.

It exits with 0 if the config is valid and with 2 if it is not. With --strict, a warning gives 2 as well.`,
		Example: `  pipeline check -c /etc/pipeline/pipelines.toml
  pipeline check --strict -c /etc/pipeline/conf.d`,
		Args: arguments(),
	}
	load := newConfigFlags(command, catalog).load
	strict := command.Flags().Bool("strict", false, "exit with 2 if there is any warning")
	command.RunE = func(*cobra.Command, []string) error {
		c, err := load()
		if err != nil {
			return err
		}
		for _, warning := range c.Warnings {
			fmt.Fprintln(os.Stderr, "warning:", warning)
		}
		if *strict && len(c.Warnings) > 0 {
			return usageError{fmt.Errorf("the config can run, but --strict allows no warnings, and it has %d", len(c.Warnings))}
		}
		return printPlan(os.Stdout, c)
	}
	return command
}

func printPlan(out io.Writer, c *config.Config) error {
	plan := c.Plan
	w := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	shares := func(budget sdk.Size, accounts int) string {
		share, floor, most := accounting.Shares(int64(budget), accounts)
		return fmt.Sprintf("%v\t%v\t%v", sdk.Size(share), sdk.Size(floor), sdk.Size(most))
	}
	fmt.Fprintf(w, "The config is valid.\n\nOf the memory limit of %v, the runtime and %s reserve %v.\n",
		plan.Limit, admin.Count(int64(plan.Workers), "worker"), plan.Reserve)
	if slices.ContainsFunc(c.Pipelines, func(p *config.Pipeline) bool { return len(p.Filters) > 0 }) {
		fmt.Fprintf(w, "Filters may use up to %v of scratch memory, which counts toward the reserve.\n", plan.Scratch)
	}
	if plan.Assets > 0 {
		fmt.Fprintf(w, "Dictionaries and patterns need %v with room for a reload, which counts toward the reserve.\n", plan.Assets)
	}
	if plan.Automata > 0 {
		fmt.Fprintf(w, "The automata of the patterns may use a further %v, which counts toward the reserve.\n", plan.Automata)
	}
	fmt.Fprintln(w, "\nBUDGET\tSIZE\tACCOUNTS\tSHARE\tFLOOR\tMAX")
	fmt.Fprintf(w, "inputs\t%v\t%d\t%s\n", plan.Inputs, len(c.Pipelines), shares(plan.Inputs, len(c.Pipelines)))
	fmt.Fprintf(w, "queues\t%v\t%d\t%s\n", plan.Queues, plan.Outputs, shares(plan.Queues, plan.Outputs))
	fmt.Fprintf(w, "delivery\t%v\t%d\t%s\n", plan.Delivery, plan.Outputs, shares(plan.Delivery, plan.Outputs))
	fmt.Fprintln(w, "\nQUEUE\tKIND\tSHARE\tFLOOR\tMAX")
	for _, p := range c.Pipelines {
		for _, o := range p.Outputs {
			fmt.Fprintf(w, "%s/%s\t%s\t%s\n", p.Name, o.Name, p.Queue, shares(plan.Queues, plan.Outputs))
		}
	}
	return w.Flush()
}
