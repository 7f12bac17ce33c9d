package repo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/drover-fleet/drover/internal/text/clip"
)

var (
	// ErrRejected means that the forge was reached, and did not take a push.
	ErrRejected = errors.New("the push was rejected")
	// ErrMoved is an ErrRejected for a branch that has commits which the push lacks.
	ErrMoved = fmt.Errorf("%w, since the branch has commits that the run's lack", ErrRejected)
)

// Push gives a branch a commit that began at base. It succeeds if the branch has that commit already, so it is safe to repeat.
func (m *Mirror) Push(ctx context.Context, c Commit, base, branch string) error {
	return m.inScratch(ctx, base, []string{c.Bundle}, func(s scratch) error {
		rejection := m.remote.call(ctx, s.git, pushService, func(g git) error {
			printed, err := g.output(ctx, "push", "--porcelain", "--no-recurse-submodules", "--", m.remote.address, c.ID+":"+branches+branch)
			// A line that starts with ! is the verdict on a ref.
			if _, verdict, rejected := strings.Cut("\n"+printed, "\n!\t"); rejected {
				verdict, _, _ = strings.Cut(verdict[strings.IndexByte(verdict, '\t')+1:], "\n")
				return fmt.Errorf("%w: %s%s", ErrRejected, verdict, saidByForge(err))
			}
			return err
		})
		if !errors.Is(rejection, ErrRejected) {
			return rejection
		}
		refs, err := m.fetch(ctx)
		tip := refs[branches+branch]
		if err != nil || tip == "" {
			return cmp.Or(err, rejection)
		}
		if has, err := s.contains(ctx, tip, c.ID); has || err != nil {
			return err
		}
		if follows, err := s.contains(ctx, c.ID, tip); follows || err != nil {
			return cmp.Or(err, rejection)
		}
		return ErrMoved
	})
}

// saidByForge returns the lines in which a forge's hook gives its reasons.
func saidByForge(err error) (said string) {
	if failure, ofGit := errors.AsType[*gitError](err); ofGit {
		for line := range strings.Lines(failure.said) {
			if text, ofForge := strings.CutPrefix(line, "remote:"); ofForge && strings.TrimSpace(text) != "" {
				said += "; " + strings.TrimSpace(text)
			}
		}
	}
	return clip.Bytes(said, 1000, "…")
}
