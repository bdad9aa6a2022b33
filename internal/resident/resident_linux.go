package resident

// KeepSmall stops the kernel from making resident what the process has not touched. It changes the
// whole process, so it is for the daemon and not for a program that embeds a pipeline. Each step is
// advice, and the daemon runs as well where one is refused.
func KeepSmall() {
	disableHugePages()
	stripeBinary()
	DropBinary()
}
