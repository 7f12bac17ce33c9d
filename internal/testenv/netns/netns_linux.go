package netns

import (
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// within calls open in the network namespace of that file. A socket stays in the one where it was made.
func within[T any](namespace string, open func() (T, error)) (socket T, err error) {
	theirs, err := os.Open(namespace)
	if err != nil {
		return socket, err
	}
	defer theirs.Close()
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	ours, err := os.Open("/proc/thread-self/ns/net")
	if err != nil {
		return socket, err
	}
	defer ours.Close()
	if err := unix.Setns(int(theirs.Fd()), unix.CLONE_NEWNET); err != nil {
		return socket, err
	}
	socket, err = open()
	if err := unix.Setns(int(ours.Fd()), unix.CLONE_NEWNET); err != nil {
		panic(err) // The thread would go on to run other goroutines in the wrong network.
	}
	return socket, err
}
