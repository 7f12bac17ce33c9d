package skills

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/drover-fleet/drover/internal/text/suggest"
)

// These are the limits for one profile.
const (
	maxSkills       = 500
	maxProfileBytes = 100 << 20
)

// One of these is the first byte of each stored file.
const plainMark, executableMark = "-", "x"

// indexKey is a hash of each skill's Info. Every change writes it.
func indexKey(profile string) string { return "drover:skills:" + profile }

// filesKey is a hash of a skill's files.
func filesKey(profile, name string) string { return "drover:skill:" + profile + ":" + name }

// Store holds every profile's skills. Names are taken in any letter case.
type Store struct{ redis *redis.Client }

// NewStore touches nothing until it is used.
func NewStore(client *redis.Client) *Store { return &Store{redis: client} }

// List returns a profile's skills, by category and name.
func (s *Store) List(ctx context.Context, profile string) ([]Info, error) {
	index, err := readIndex(ctx, s.redis, profile)
	all := slices.AppendSeq([]Info{}, maps.Values(index))
	slices.SortFunc(all, func(a, b Info) int { return cmp.Or(cmp.Compare(a.Category, b.Category), cmp.Compare(a.Name, b.Name)) })
	return all, err
}

// Get returns one skill with its files.
func (s *Store) Get(ctx context.Context, profile, name string) (skill Skill, err error) {
	err = s.update(ctx, profile, func(d *draft) (err error) {
		skill, err = d.get(ctx, name)
		return err
	})
	return skill, err
}

// Check returns an ErrNotFound for the first name that is no skill's.
func (s *Store) Check(ctx context.Context, profile string, names []string) error {
	if len(names) == 0 {
		return nil
	}
	index, err := readIndex(ctx, s.redis, profile)
	for _, name := range names {
		if _, known := index[canonical(name)]; err == nil && !known {
			return notFound(profile, name, index)
		}
	}
	return err
}

// Put stores all of the skills or none, in place of any of the same name.
func (s *Store) Put(ctx context.Context, profile string, skills ...Skill) error {
	return s.update(ctx, profile, func(d *draft) error {
		for _, skill := range skills {
			if err := d.put(skill); err != nil {
				return err
			}
		}
		return nil
	})
}

// Remove deletes all of the named skills or none.
func (s *Store) Remove(ctx context.Context, profile string, names ...string) error {
	return s.update(ctx, profile, func(d *draft) error {
		for _, name := range names {
			if err := d.remove(name); err != nil {
				return err
			}
		}
		return nil
	})
}

// Clear deletes every skill of a profile.
func (s *Store) Clear(ctx context.Context, profile string) error {
	return s.update(ctx, profile, func(d *draft) error {
		for name := range d.index {
			d.changed[name] = Skill{}
		}
		clear(d.index)
		return nil
	})
}

// update stores what change does to a draft, all or nothing. Two updates at once
// both count, so change may be called more than once.
func (s *Store) update(ctx context.Context, profile string, change func(*draft) error) (err error) {
	for err = redis.TxFailedErr; errors.Is(err, redis.TxFailedErr); {
		err = s.redis.Watch(ctx, func(tx *redis.Tx) (err error) {
			d := &draft{tx: tx, profile: profile, changed: map[string]Skill{}}
			d.index, err = readIndex(ctx, tx, profile)
			if err != nil {
				return err
			}
			if err := change(d); err != nil {
				return err
			}
			return d.commit(ctx)
		}, indexKey(profile))
	}
	return err
}

func readIndex(ctx context.Context, client redis.Cmdable, profile string) (map[string]Info, error) {
	stored, err := client.HGetAll(ctx, indexKey(profile)).Result()
	if err != nil {
		return nil, fmt.Errorf("read the skills of %s: %w", profile, err)
	}
	index := make(map[string]Info, len(stored))
	for name, data := range stored {
		var info Info
		if err := json.Unmarshal([]byte(data), &info); err != nil {
			return nil, fmt.Errorf("read the skills of %s: %w", profile, err)
		}
		index[name] = info
	}
	return index, nil
}

func notFound(profile, name string, index map[string]Info) error {
	err := fmt.Errorf("%w %.80q in the profile %s", ErrNotFound, name, profile)
	if nearest, likely := suggest.Nearest(name, slices.Sorted(maps.Keys(index))); likely {
		return fmt.Errorf("%w: did you mean %s?", err, nearest)
	}
	return err
}

// draft is a profile's skills, with changes that are not stored yet.
type draft struct {
	tx      *redis.Tx
	profile string
	index   map[string]Info
	// changed also has those that were removed, which index lacks.
	changed map[string]Skill
}

func (d *draft) get(ctx context.Context, name string) (Skill, error) {
	info, known := d.index[canonical(name)]
	if !known {
		return Skill{}, notFound(d.profile, name, d.index)
	}
	if skill, ok := d.changed[info.Name]; ok {
		return skill, nil
	}
	stored, err := d.tx.HGetAll(ctx, filesKey(d.profile, info.Name)).Result()
	if err != nil {
		return Skill{}, fmt.Errorf("read the skill %s: %w", info.Name, err)
	}
	if len(stored) == 0 {
		return Skill{}, notFound(d.profile, name, nil)
	}
	skill := Skill{Category: info.Category, Files: make(map[string]File, len(stored))}
	for path, data := range stored {
		skill.Files[path] = File{Content: []byte(data[1:]), Executable: data[:1] == executableMark}
	}
	return skill, nil
}

func (d *draft) put(skill Skill) error {
	info, err := skill.Info()
	if err != nil {
		return err
	}
	d.index[info.Name], d.changed[info.Name] = info, skill
	return CheckTotal(d.index)
}

// CheckTotal refuses skills, by name, that are more than one profile may have.
//
// Plumbing: 'drover apply' asks it before it stores any.
func CheckTotal(index map[string]Info) error {
	total := 0
	for _, each := range index {
		total += each.Bytes
	}
	if len(index) > maxSkills || total > maxProfileBytes {
		return fmt.Errorf("%w: a profile holds at most %d skills and %d MB: remove some", ErrInvalid, maxSkills, maxProfileBytes>>20)
	}
	return nil
}

func (d *draft) remove(name string) error {
	info, known := d.index[canonical(name)]
	if !known {
		return notFound(d.profile, name, d.index)
	}
	delete(d.index, info.Name)
	d.changed[info.Name] = Skill{}
	return nil
}

func (d *draft) commit(ctx context.Context) error {
	if len(d.changed) == 0 {
		return nil
	}
	_, err := d.tx.TxPipelined(ctx, func(pipe redis.Pipeliner) error {
		for name, skill := range d.changed {
			pipe.Del(ctx, filesKey(d.profile, name))
			info, kept := d.index[name]
			if !kept {
				pipe.HDel(ctx, indexKey(d.profile), name)
				continue
			}
			encoded, err := json.Marshal(info)
			if err != nil {
				return err
			}
			pipe.HSet(ctx, indexKey(d.profile), name, encoded)
			for path, file := range skill.Files {
				mark := plainMark
				if file.Executable {
					mark = executableMark
				}
				pipe.HSet(ctx, filesKey(d.profile, name), path, mark+string(file.Content))
			}
		}
		return nil
	})
	return err
}
