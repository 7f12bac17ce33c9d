package keeper

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"mvdan.cc/sh/v3/syntax"

	"github.com/drover-fleet/drover/internal/host/disk"
	"github.com/drover-fleet/drover/internal/text/lazy"
)

const oldestVersion = 7

var (
	// A line of Redis's log is "pid:role date time level message".
	logLine      = lazy.Regexp(`^\d+:\w .*? \d\d:\d\d:\d\d\.\d+ (.) (.*)`)
	routine      = lazy.Regexp(`^(WARNING|oO0O|(Redis|Valkey) version=|Configuration loaded|Server initialized)`)
	majorVersion = lazy.Regexp(`\bv=((\d+)[\d.]*)`)
)

// explain makes the error for a failed start from what Redis logged and how it ended.
func (k keeper) explain(log, ending string) error {
	if version, tooOld := k.version(); tooOld {
		return fmt.Errorf("%s is version %s, and the embedded store needs %d or later: upgrade it (`%s`), or set DROVER_REDIS_URL", k.program, version, oldestVersion, InstallCommand())
	}
	reason := lastWarnings(log)
	if reason == "" {
		reason = ending
	}
	data := filepath.Join(k.dir.Name(), dataDir)
	fix := "see " + filepath.Join(k.dir.Name(), logName)
	mentions := func(pattern string) bool { return regexp.MustCompile(pattern).MatchString(reason) }
	switch {
	case mentions(`Permission denied|Read-only file system`):
		fix = "make " + k.dir.Name() + " and its files writable, or set DROVER_HOME to a folder that is"
	// On a full disk, Redis may be unable to log the reason.
	case mentions(`No space left|quota`), disk.IsFull(k.dir.Name()):
		fix = "its disk is full: free some space on the disk that holds " + k.dir.Name()
	case mentions(`RDB format version`):
		fix = "a newer server wrote these files: install that one again, or move " + data + " away to start empty"
	case mentions(`(?i)append.?only|AOF|RDB`):
		checker := strings.Replace(filepath.Base(k.program), "-server", "-check-aof", 1)
		manifest, _ := syntax.Quote(filepath.Join(data, "appendonly.aof.manifest"), syntax.LangBash)
		fix = fmt.Sprintf("copy %s, then run `%s --fix %s`; or move that folder away to start empty", data, checker, manifest)
	}
	return fmt.Errorf("the embedded store did not start (%s: %s): %s", filepath.Base(k.program), reason, fix)
}

// lastWarnings returns the last of a log's warnings that are not routine.
func lastWarnings(log string) string {
	var found []string
	for line := range strings.Lines(log) {
		line = strings.TrimSpace(line)
		if parts := logLine().FindStringSubmatch(line); parts != nil {
			line = parts[2]
			if isWarning := parts[1] == "#"; !isWarning || routine().MatchString(line) {
				continue
			}
		}
		// Redis's own advice names no path, so it is dropped in favour of ours.
		line, _, _ = strings.Cut(line, ": make a backup")
		if line != "" {
			found = append(found, fmt.Sprintf("%.200s", line))
		}
	}
	return strings.Join(found[max(0, len(found)-3):], "; ")
}

func (k keeper) version() (version string, tooOld bool) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	out, _ := exec.CommandContext(ctx, k.program, "--version").Output()
	parts := majorVersion().FindStringSubmatch(string(out))
	if parts == nil {
		return "", false
	}
	major, _ := strconv.Atoi(parts[2])
	return parts[1], major < oldestVersion
}
