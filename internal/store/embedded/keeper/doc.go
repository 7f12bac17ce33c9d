// Package keeper runs the Redis of a store folder for as long as any process uses it.
//
// A keeper, which is this binary started again in a session of its own, adopts
// Redis, restarts it after a crash, and stops it. Everything else is coordinated through
// locks in the home's store folder, which the kernel frees when a process dies:
//
//	holders.lock  shared by every open Store; the keeper stops Redis once it gets it exclusively
//	keeper.lock   held by the keeper; whoever finds it free starts a new keeper
//	data.lock     inherited by Redis, so that no second one opens its files
//	fleet.lock    shared by the processes that announced a fleet
//	memory.lock   held by a fleet whose store is in memory, and contains its URL
//	gate.lock     held while the others are probed, since a probe takes a lock for a moment
//
// A keeper that is killed leaves Redis running, and the next keeper adopts it.
// If the store's users are killed with it, Redis runs on until the home is next used.
//
// The package imports little, because a keeper has to initialise all that it imports.
package keeper
