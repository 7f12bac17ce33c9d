package keeper

import (
	"errors"
	"os/exec"
	"runtime"
)

// ErrNotInstalled means that a store must be kept on disk and no
// server is installed.
var ErrNotInstalled = errors.New("this command needs Redis to keep its data, and neither redis-server nor valkey-server is on PATH")

// FindServer returns the path of the server to run, or "".
func FindServer() string {
	for _, name := range []string{"redis-server", "valkey-server"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	return ""
}

// InstallCommand returns the line that installs Redis or Valkey on this system.
func InstallCommand() string {
	if runtime.GOOS == "darwin" {
		return "brew install redis"
	}
	for _, manager := range []struct{ program, line string }{
		{"/usr/bin/dnf", "sudo dnf install valkey"},
		{"/usr/bin/pacman", "sudo pacman -S valkey"},
		{"/usr/bin/zypper", "sudo zypper install valkey"},
		{"/sbin/apk", "apk add redis"},
	} {
		if _, err := exec.LookPath(manager.program); err == nil {
			return manager.line
		}
	}
	return "sudo apt-get install redis-server"
}
