// Package resident deals with the part of the process's resident memory that no account is charged
// for: the pages of the binary, and pages that the kernel makes resident although nothing touched them.
package resident
