// Package socket serves the connections of network inputs within a memory budget.
//
// A few event loops, on gnet's edge-triggered poller, are shared by every input of the process. The
// poller only says which connections have data; reading is done here, and only once there is a
// batch to put the events in. So to pause is merely not to read: the kernel's buffers fill, TCP
// slows the senders, and after a short doze nothing wakes the loop until the account has drained.
//
// A [Server] has one lane on each loop. A lane reads its ready connections round-robin into one
// shared batch, and the loop gives its lanes turns of about one batch each. What the bytes mean is
// up to each connection's [Session].
//
// # Invariants
//
//   - A connection belongs to one loop, and all but its handshake runs there. Nothing on a loop
//     waits for memory or for the network.
//   - A lane holds no batch while it is paused or idle, so all drainable bytes are on their way.
//   - Bytes that a session could not take stay with the lane, and are offered before anything else
//     is read. That is at most one read for each lane.
//   - A connection is charged before it is accepted. Until then it waits in the kernel's backlog.
//   - Pressure closes no connection, and time spent paused counts towards no timeout.
package socket
