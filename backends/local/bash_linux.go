package local

import (
	"os"
	"slices"

	"github.com/drover-fleet/drover/backends/internal/child"
)

// Bash implements [child.Host].
func (s *sandbox) Bash() string {
	if !child.Supported() {
		return ""
	}
	return s.bash
}

// StartBash implements [child.Host].
func (s *sandbox) StartBash(args, env []string, extra *os.File) (*child.Process, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if err := s.checkAlive(); err != nil {
		return nil, err
	}
	return child.Start(slices.Concat([]string{s.bash}, args), env, extra, func(pid int) error { return mark(pid, s.id) })
}
