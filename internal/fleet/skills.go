package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/text/redact"
	"github.com/drover-fleet/drover/tools/skills"
)

// Skills lists a profile's skills.
func (l *Local) Skills(ctx context.Context, owner string) ([]client.SkillInfo, error) {
	p, err := l.profiles.Get(ctx, owner)
	if err != nil {
		return nil, err
	}
	return l.skills.List(ctx, p.Name)
}

// Skill returns one skill with its files.
func (l *Local) Skill(ctx context.Context, owner, name string) (none client.Skill, err error) {
	p, err := l.profiles.Get(ctx, owner)
	if err != nil {
		return none, err
	}
	skill, err := l.skills.Get(ctx, p.Name, name)
	if err != nil {
		return none, err
	}
	info, err := skill.Info()
	return client.Skill{SkillInfo: info, Files: FolderOf(skill).Files}, err
}

// AddSkills stores all of the skills, or none.
func (l *Local) AddSkills(ctx context.Context, owner string, in client.SkillsRequest) ([]client.SkillInfo, error) {
	p, err := l.profiles.Get(ctx, owner)
	if err != nil {
		return nil, err
	}
	stored, err := l.skills.List(ctx, p.Name)
	if err != nil {
		return nil, err
	}
	if len(in.Skills) == 0 {
		return nil, invalidf("there is no skill to add: give at least one")
	}
	secrets := l.cfg.Secrets()
	all, added := make([]skills.Skill, len(in.Skills)), make([]client.SkillInfo, len(in.Skills))
	for i, folder := range in.Skills {
		all[i] = skillOf(folder)
		if added[i], err = all[i].Info(); err != nil {
			return nil, err
		}
		name := added[i].Name
		sameName := func(other client.SkillInfo) bool { return other.Name == name }
		switch {
		case slices.ContainsFunc(added[:i], sameName):
			return nil, invalidf("two of the skills are both named %s: rename one", name)
		case !in.Replace && slices.ContainsFunc(stored, sameName):
			return nil, client.Errorf(client.CodeConflict,
				`the profile %s has a skill %s, which its agents may have changed: --force (in the API, "replace": true) replaces it`, p.Name, name)
		}
		if err := checkSkillForSecrets(all[i], name, secrets); err != nil {
			return nil, err
		}
	}
	names := make([]string, len(added))
	for i, info := range added {
		names[i] = info.Name
	}
	return added, l.record(ctx, l.skills.Put(ctx, p.Name, all...), "skill.add", p.Name, names...)
}

// RemoveSkills deletes all of the named skills, or none.
func (l *Local) RemoveSkills(ctx context.Context, owner string, names []string) error {
	p, err := l.profiles.Get(ctx, owner)
	if err != nil {
		return err
	}
	return l.record(ctx, l.skills.Remove(ctx, p.Name, names...), "skill.remove", p.Name, names...)
}

// ReadSkills returns the skills in or below folders of this machine. It refuses
// this machine's secrets, which a server would not know. category may be empty.
// A skill that is refused stops no other, so there may be both skills and an error.
func ReadSkills(paths []string, category string, secrets []string) (read []client.SkillFolder, refused error) {
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && !info.IsDir() && strings.EqualFold(info.Name(), skills.MainFile) {
			path = filepath.Dir(path)
		}
		folders, err := skills.Find(path)
		if err != nil {
			return nil, fmt.Errorf("give a folder with a %s: %w", skills.MainFile, err)
		}
		if len(folders) == 0 {
			return nil, fmt.Errorf("there is no %s in or below %s", skills.MainFile, path)
		}
		for _, folder := range folders {
			folder.Category = cmp.Or(category, folder.Category)
			skill, err := folder.Read()
			if err == nil {
				err = checkSkillForSecrets(skill, folder.Path, secrets)
			}
			if err != nil {
				refused = errors.Join(refused, err)
				continue
			}
			read = append(read, FolderOf(skill))
		}
	}
	return read, refused
}

func checkSkillForSecrets(skill skills.Skill, folder string, secrets []string) error {
	for name, file := range skill.Files {
		if holdsSecret(string(file.Content), secrets) {
			return invalidf("%s holds a secret from your settings: have the skill read it from a variable", filepath.Join(folder, name))
		}
	}
	return nil
}

// holdsSecret looks only for drover's own, since instructions are full of made-up keys.
func holdsSecret(text string, secrets []string) bool {
	return redact.New(secrets, false).String(text) != text
}

// FolderOf returns a skill as it is uploaded.
func FolderOf(skill skills.Skill) client.SkillFolder {
	folder := client.SkillFolder{Category: skill.Category, Files: map[string]client.SkillFile{}}
	for name, file := range skill.Files {
		folder.Files[name] = client.SkillFile(file)
	}
	return folder
}

func skillOf(folder client.SkillFolder) skills.Skill {
	skill := skills.Skill{Category: folder.Category, Files: map[string]skills.File{}}
	for name, file := range folder.Files {
		skill.Files[name] = skills.File(file)
	}
	return skill
}
