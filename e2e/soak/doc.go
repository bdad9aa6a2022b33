// Package soak is `make soak`: one daemon with every network input, both kinds of queue, plugins, TLS
// and filter chains drawn from a seed, on a small disk and with few descriptors, under load and a
// seeded series of faults.
//
// Nothing acknowledged may be lost, nothing may be altered or reordered, the memory limit must hold,
// a pipeline that no fault is aimed at must keep delivering, and no stall may outlast its cause.
//
// The oracle expects only the events that the daemon has promised to deliver. It reports the others
// that arrive as unexpected, and there are many, since a kill voids the promise for every TCP connection
// of that process. They too must be whole and in order. A TCP connection may lose only its end, and
// nothing may arrive of a request to an http input that got 429.
package soak
