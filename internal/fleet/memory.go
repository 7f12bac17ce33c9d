package fleet

import (
	"context"
	"errors"
	"slices"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/tools/memory"
)

// Memory returns one of a profile's lists.
func (l *Local) Memory(ctx context.Context, owner string, list client.MemoryList) (client.Memory, error) {
	owner, err := l.ownerOf(ctx, owner, list)
	if err != nil {
		return client.Memory{}, err
	}
	entries, err := l.memory.Entries(ctx, owner, list)
	return l.memoryOf(list, entries), err
}

// EditMemory replaces a list.
func (l *Local) EditMemory(ctx context.Context, owner string, list client.MemoryList, in client.MemoryEdit) (client.Memory, error) {
	owner, err := l.ownerOf(ctx, owner, list)
	if err != nil {
		return client.Memory{}, err
	}
	if err := CheckMemoryForSecrets(in.Text, l.cfg.Secrets()); err != nil {
		return client.Memory{}, err
	}
	entries, err := l.memory.Update(ctx, owner, list, func(now []string) ([]string, error) {
		addedSince := slices.DeleteFunc(now, func(entry string) bool { return in.Before == nil || slices.Contains(in.Before, entry) })
		return append(memory.Parse(in.Text), addedSince...), nil
	})
	return l.memoryOf(list, entries), l.record(ctx, explainFullMemory(err, list), "memory.edit", owner, string(list))
}

func explainFullMemory(err error, list client.MemoryList) error {
	if errors.Is(err, memory.ErrFull) {
		return invalidf("%w: shorten it, or raise memory.%s_char_limit", err, list)
	}
	return err
}

// CheckMemoryForSecrets refuses a text that holds one. A command calls it too, for
// the secrets of its own machine, which a server would not know.
func CheckMemoryForSecrets(text string, secrets []string) error {
	if holdsSecret(text, secrets) {
		return invalidf("the text holds a secret from your settings: take it out")
	}
	return nil
}

// ownerOf returns a profile's own name, if both it and the list exist.
func (l *Local) ownerOf(ctx context.Context, name string, list client.MemoryList) (string, error) {
	if list != memory.Notes && list != memory.User {
		return "", client.Errorf(client.CodeNotFound, "%.80q is no list: choose memory or user, and name a profile with --profile", list)
	}
	p, err := l.profiles.Get(ctx, name)
	return p.Name, err
}

func (l *Local) memoryOf(list client.MemoryList, entries []string) client.Memory {
	return client.Memory{Entries: append([]string{}, entries...), Text: memory.Format(entries), Usage: l.memory.Usage(list, entries)}
}
