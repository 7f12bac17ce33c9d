// Package repo takes a git repository into a run, and the run's commits out again.
//
// The worker keeps a mirror of each repository, and the credentials. A run gets a real clone
// as the layers of a checkpoint, so its sandbox needs neither git nor a network, and runs that start
// at the same commit share one stored copy. Its work comes back from a checkpoint too.
//
// Neither a repository nor a sandbox is trusted. git runs only in folders that this package made, with
// no hooks and no settings but those given here. Of the agent's .git it gets copies of the objects, the
// branches and the list of ignored files, and each object that is used is hashed and checked again.
// Submodules are never fetched.
//
// Nothing is ever pushed with force.
package repo
