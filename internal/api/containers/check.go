package containers

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/drover-fleet/drover/internal/text/lazy"
)

// Names become part of those that the engine knows.
var namePattern = lazy.Regexp(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)

// Service finds one by its name. The empty name stands for Main.
func (g Group) Service(name string) (Service, bool) {
	at := slices.IndexFunc(g.Services, func(s Service) bool { return s.Name == cmp.Or(name, Main) })
	if at < 0 {
		return Service{}, false
	}
	return g.Services[at], true
}

// Needs returns the state that each other service must be in before this one starts.
func (s Service) Needs() map[string]Condition {
	needs := map[string]Condition{}
	if s.NetworkOf != "" {
		needs[s.NetworkOf] = Started
	}
	maps.Copy(needs, s.After)
	return needs
}

// Check says why the group could never start.
func (g Group) Check() error {
	if _, found := g.Service(Main); !found {
		return fmt.Errorf("no service is named %s: add one for the agent to work in", Main)
	}
	seen := map[string]bool{}
	for _, s := range g.Services {
		if seen[s.Name] {
			return fmt.Errorf("two services are named %.80q: rename one", s.Name)
		}
		seen[s.Name] = true
		if err := g.checkService(s); err != nil {
			return fmt.Errorf("the service %.80q %w", s.Name, err)
		}
	}
	return g.checkOrder()
}

func (g Group) checkService(s Service) error {
	names := append(slices.Sorted(maps.Keys(s.Networks)), s.Name)
	for _, m := range s.Mounts {
		if m.Volume != "" {
			names = append(names, m.Volume)
		}
	}
	for _, name := range names {
		if !namePattern().MatchString(name) {
			return fmt.Errorf("uses the name %.80q: write it with up to 63 letters, digits, dots, dashes and underscores", name)
		}
	}
	for other, condition := range s.Needs() {
		if _, found := g.Service(other); !found || other == "" {
			return fmt.Errorf("depends on %.80q, which is no service: add it", other)
		}
		if condition != Started && condition != Healthy && condition != Completed {
			return fmt.Errorf("waits for %.80q: wait for %s, %s or %s", condition, Started, Healthy, Completed)
		}
	}
	if s.Image == "" && s.Build == nil {
		return errors.New("has no image: name one, or say how to build it")
	}
	return nil
}

// checkOrder takes away the services that could start, until none is left.
func (g Group) checkOrder() error {
	waiting := map[string]map[string]Condition{}
	for _, s := range g.Services {
		waiting[s.Name] = s.Needs()
	}
	for len(waiting) > 0 {
		before := len(waiting)
		maps.DeleteFunc(waiting, func(_ string, needs map[string]Condition) bool {
			return !slices.ContainsFunc(slices.Collect(maps.Keys(needs)), func(other string) bool { return waiting[other] != nil })
		})
		if len(waiting) == before {
			return fmt.Errorf("the services %q wait for each other: take one of their dependencies away", slices.Sorted(maps.Keys(waiting)))
		}
	}
	return nil
}
