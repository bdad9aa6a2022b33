// Package accounting shares one memory limit among everything that grows with load.
//
// A [Pool] holds the process's slabs and its budgets. A [Budget] of size B is shared among its N
// accounts, idle or not, by one rule:
//
//	share   = B / N
//	floor   = share / 2
//	max     = B - floor*(N-1)
//	room(i) = B - sum over the other accounts j of max(floor, used(j))
//
// A [Quota] shares something other than memory, such as file descriptors, by the same rule.
//
// # Invariants
//
//   - A refusal changes no balance, and carries its own reason and its own wake-up channel.
//   - Overdrafts and the standby aside, the accounts of a budget never hold more than its size
//     together.
//   - An overdraft stops other accounts from borrowing, and never takes from their floors.
//   - Borrowed bytes are never revoked. When accounts join while others have borrowed, the floors
//     cannot all be kept free; until the borrowers drain, each account may take up to its floor
//     from what really is free, so that a newcomer's idle floor starves nobody. If that is less
//     than the budget's standby, it may take half of what is left of both.
//   - No pause is permanent: watermarks look only at bytes that draining frees, and an account
//     with none of those is never paused.
//   - Slabs in use, cached slabs and charged heap bytes together stay within the budgets' sum.
//   - A reservation takes constant time.
package accounting
