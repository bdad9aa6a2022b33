// Faultyplugin is the plugin that goes wrong on request.
package main

import "github.com/pipeline/pipeline/internal/plugin/host/faulty"

func main() { faulty.Main() }
