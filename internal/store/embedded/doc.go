// Package embedded gives a home a Redis of its own, so that drover needs no
// set-up.
//
// The store is a redis-server or valkey-server from PATH, on a Unix socket
// that only the user can reach, and every write is on disk before it is
// acknowledged. Commands that run at once in one home share it. It stops after
// the last of them, however that one ends. Package keeper sees to that.
package embedded
