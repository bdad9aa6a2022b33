// Command pipeline runs log and event pipelines, and the commands that operate them.
package main

import (
	"github.com/pipeline/pipeline/app"
	"github.com/pipeline/pipeline/app/builtin"
)

func main() { app.Main(builtin.All()) }
