package profile_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/drover-fleet/drover/internal/store/profile"
	"github.com/drover-fleet/drover/internal/testenv"
)

func newStore(t *testing.T) *profile.Store { return profile.NewStore(testenv.StartRedis(t).Client()) }

func instruct(text string) func(*profile.Profile, bool) error {
	return func(p *profile.Profile, _ bool) error {
		p.Instructions = text
		return nil
	}
}

func TestDefaultAlwaysExists(t *testing.T) {
	s := newStore(t)
	if _, err := s.Update(t.Context(), "Default", instruct("be brief")); err != nil {
		t.Fatal(err)
	}
	if was, err := s.Remove(t.Context(), ""); err != nil || was.Instructions != "be brief" {
		t.Fatalf("removed %+v, %v", was, err)
	}
	if all, err := s.List(t.Context()); err != nil || len(all) != 1 || all[0].Name != profile.Default || all[0].Instructions != "" {
		t.Errorf("left %+v, %v", all, err)
	}
}

func TestUnknownNameGetsASuggestion(t *testing.T) {
	s := newStore(t)
	if _, err := s.Update(t.Context(), "reviewer", instruct("")); err != nil {
		t.Fatal(err)
	}
	if _, err := s.Get(t.Context(), "reviwer"); !errors.Is(err, profile.ErrNotFound) || !strings.Contains(err.Error(), "reviewer") {
		t.Errorf("got %v", err)
	}
}

func TestInvalidProfileIsNotStored(t *testing.T) {
	s := newStore(t)
	for name, text := range map[string]string{"a b": "", "-a": "", strings.Repeat("a", 65): "", "long": strings.Repeat("x", profile.MaxInstructions+1)} {
		if _, err := s.Update(t.Context(), name, instruct(text)); !errors.Is(err, profile.ErrInvalid) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if all, err := s.List(t.Context()); err != nil || len(all) != 1 {
		t.Errorf("stored %+v, %v", all, err)
	}
}

func TestUpdatesAtOnceAllCount(t *testing.T) {
	const writers = 8
	s := newStore(t)
	var all sync.WaitGroup
	for i := range writers {
		all.Go(func() {
			if _, err := s.Update(t.Context(), "shared", func(p *profile.Profile, _ bool) error {
				p.Toolsets = append(p.Toolsets, fmt.Sprint(i))
				return nil
			}); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	if p, err := s.Get(t.Context(), "shared"); err != nil || len(p.Toolsets) != writers {
		t.Errorf("got %+v, %v", p, err)
	}
}

func TestAnUpdateKeepsTheFieldsOfALaterVersion(t *testing.T) {
	ctx, client := t.Context(), testenv.StartRedis(t).Client()
	testenv.NoError(t, client.HSet(ctx, "drover:profiles", "ops", `{"name":"ops","instructions":"old","zone":"r"}`).Err())
	testenv.Must(profile.NewStore(client).Update(ctx, "ops", func(p *profile.Profile, _ bool) error {
		p.Instructions = "new"
		return nil
	}))(t)
	if got := client.HGet(ctx, "drover:profiles", "ops").Val(); got != `{"instructions":"new","name":"ops","zone":"r"}` {
		t.Errorf("the profile became %s", got)
	}
}
