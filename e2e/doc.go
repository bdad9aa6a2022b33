// Package e2e tests the real binary through sockets, signals and files. The tests are small by
// default; `make test-full` runs them at the sizes that the docs quote.
package e2e
