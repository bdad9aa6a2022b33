// Package ruby runs the part of Ruby that Logstash's ruby filter is used for, within limits.
//
// Package syntax makes a tree of a script, and the compiler turns the tree into Go closures once. A
// [Program] holds the scripts of one filter. A machine is one run of a script on one event.
//
// # Adding a method
//
// Each class has a file with a table of its methods. An entry gives the names, the least and the most
// arguments, its traits and a function. The traits matter: they decide whether a frozen object refuses
// the call, and whether a script that makes it keeps state. Add a line to testdata/library too, which
// an integration test checks against the real Ruby.
//
// # Invariants
//
//   - Whatever allocates or loops in proportion to its arguments calls charge, scan or step. It does so
//     beforehand unless the result is at most a few times the size of what was charged already.
//   - Go code that recurses into values calls enter and leave.
//   - A block can change any collection, so a loop that yields reads the length anew in each round.
//   - Arguments and frames are reused once a call returns. A method that holds on to its arguments
//     copies them, and one that holds on to its block calls keep.
//   - Exceptions, limits and jumps out of blocks are Go panics. None leaves [Program]'s methods.
//   - Built-in classes are shared by all programs and never change. What a script adds to one is stored
//     in its program.
//   - A program that is not serial changes nothing that outlives an event, so it needs no lock. See
//     analysis.go for how that is known, and store.go for global variables.
package ruby
