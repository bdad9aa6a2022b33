package cli

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/pipeline/pipeline/internal/service"
)

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  arguments(),
		Run:   func(*cobra.Command, []string) { fmt.Println(versionLine()) },
	}
}

func versionLine() string {
	return fmt.Sprintf("pipeline %s (%s, %s/%s)", service.Version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
