package relay

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/backends"
)

// startOwnProgram uses this program as the relay, if the sandbox has the same system and architecture.
func startOwnProgram(ctx context.Context, session *backends.Session, shell *backends.Shell) (*Listener, error) {
	own, err := os.Executable()
	if err != nil || !ownProgramRelays.Load() {
		return nil, errNoPort
	}
	// A sandbox on this machine may see the file.
	if session.Info().OnWorker {
		if l, err := start(ctx, session, []string{own, ownArgument}); !errors.Is(err, errNoPort) {
			return l, err
		}
	}
	var system strings.Builder
	if _, err := shell.RunHelper(ctx, backends.Helper{Script: "uname -sm", Stdout: &system}); err != nil {
		return nil, err
	}
	asInGo := strings.NewReplacer("x86_64", "amd64", "aarch64", "arm64", " ", "/", "\n", "")
	if asInGo.Replace(strings.ToLower(system.String())) != runtime.GOOS+"/"+runtime.GOARCH {
		return nil, errNoPort
	}
	var copies []string
	for _, file := range append(ownLibraries(), own) {
		copied, err := copyIn(ctx, session, shell, file)
		if err != nil {
			return nil, err
		}
		copies = append(copies, copied)
	}
	program := []string{copies[len(copies)-1], ownArgument}
	if len(copies) > 1 {
		program = append([]string{"env", "LD_PRELOAD=" + strings.Join(copies[1:len(copies)-1], ":"), copies[0]}, program...)
	}
	return start(ctx, session, program)
}

// ownLibraries returns the shared libraries that this process has loaded on Linux, with their loader first.
// A plain "go install" links to the C library, and a sandbox may have another, or none.
func ownLibraries() []string {
	mapped, _ := os.ReadFile("/proc/self/maps") // Other systems have no such file, and need no copies.
	files := regexp.MustCompile(`(?m)/\S+\.so[.\d]*$`).FindAllString(string(mapped), -1)
	rank := func(file string) int {
		if strings.HasPrefix(path.Base(file), "ld-") {
			return 0
		}
		return 1
	}
	slices.SortFunc(files, func(a, b string) int { return cmp.Or(rank(a)-rank(b), strings.Compare(a, b)) })
	return slices.Compact(files)
}

// copyIn returns the path in the sandbox of a program on the worker. A copy is named by its hash, so
// it is made once in a sandbox, however many workers of one version take the run.
func copyIn(ctx context.Context, session *backends.Session, shell *backends.Shell, file string) (string, error) {
	content, err := os.ReadFile(file)
	if err != nil {
		return "", fmt.Errorf("%w (%w)", ErrCannotRun, err)
	}
	target := path.Join(session.Info().StateDir, fmt.Sprintf("relay-%x", sha256.Sum256(content)))
	if _, err := shell.Stat(ctx, target); err != nil {
		if _, err := shell.WriteFile(ctx, target, content); err != nil {
			return "", fmt.Errorf("copy the relay into the sandbox: %w", err)
		}
	}
	_, err = shell.RunHelper(ctx, backends.Helper{Script: `chmod +x "$1"`, Args: []string{target}})
	return target, err
}
