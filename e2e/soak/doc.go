// Package soak is `make soak`: one daemon with every network input, both kinds of queue, plugins and
// TLS, under load and a seeded series of faults. Nothing acknowledged may be lost, nothing may be
// altered or reordered, the memory limit must hold, and no stall may outlast its cause.
package soak
