// Package socket serves the connections of network inputs within a memory budget.
//
// A few event loops, on gnet's edge-triggered poller, are shared by every input of the process. The
// poller only says which connections have data; reading is done here, and only once there is a
// batch to put the events in. So to pause is merely not to read: the kernel's buffers fill, TCP
// slows the senders, and the loop soon sleeps until the account has drained.
//
// A [Server] has one shard on each loop, which holds its connections there. A shard reads its ready
// connections round-robin into one shared batch, and the loop gives its shards turns of about one
// batch each. What the bytes mean is up to each connection's [Session].
//
// # Invariants
//
//   - A connection belongs to one loop, and all but its handshake runs there. Nothing on a loop
//     waits for memory or for the network.
//   - A shard holds no batch while it is paused or idle, so all drainable bytes are on their way.
//   - Bytes that a session could not take stay with the shard, and are offered before anything else
//     is read. That is at most one read for each shard.
//   - A connection's memory and descriptor are charged before it is accepted. Until then it waits in
//     the kernel's backlog.
//   - Pressure closes no connection, and time spent paused counts towards no timeout. The one
//     exception is a sender that falls silent in mid-frame while others wait for the spool's reserve.
//
// # Several daemons in one process
//
// Two things belong to the process, because they stand for the machine's processors and its memory
// for TCP: the loops, and the count of large receive buffers. Neither holds any daemon's settings or
// accounts. The loops start with the first open server and stop with the last.
package socket
