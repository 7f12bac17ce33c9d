package fleet

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/fleet/fleetfile"
	"github.com/drover-fleet/drover/internal/store/profile"
	"github.com/drover-fleet/drover/internal/text/suggest"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/tools/memory"
	"github.com/drover-fleet/drover/tools/skills"
)

func (p *applyPlan) planProfiles(ctx context.Context) error {
	p.profilesAfter = map[string]client.Profile{}
	for _, stored := range p.stored.profiles {
		p.profilesAfter[stored.Name] = stored
	}
	names := listed{}
	for i, entry := range p.file.Profiles {
		at := p.source.Entry(fleetfile.Profiles, i)
		if err := names.add(at, foldName(entry.Name), "rename one"); err != nil {
			return err
		}
		if err := p.planProfile(ctx, at, canonicalProfile(entry)); err != nil {
			return err
		}
	}
	for _, stored := range p.stored.profiles {
		var err error
		switch _, isListed := names[stored.Name]; {
		case isListed || isEmptyDefault(stored) || !p.prunes(ctx, fleetfile.Profiles):
		case stored.Name == profile.Default:
			// It cannot be removed, and an export leaves it out while it is empty. So it keeps its memory.
			err = p.planProfile(ctx, p.source.Section(fleetfile.Profiles), client.Profile{Name: profile.Default})
		default:
			err = p.planProfileRemoval(ctx, stored)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *applyPlan) planProfile(ctx context.Context, at fleetfile.Place, entry client.Profile) error {
	if err := (client.Profile{Name: entry.Name}).Validate(); err != nil {
		return refuseAt(at, "name", err)
	}
	stored, exists := p.profilesAfter[entry.Name]
	patch := client.Patch[client.Profile]{Fields: differing(stored, entry), Values: entry}
	err := checkEntry(ctx, at, entry, func(ctx context.Context, entry client.Profile) error {
		return cmp.Or(entry.Validate(), p.checkProfile(ctx, only(entry, patch.Fields...)))
	})
	if err != nil {
		return err
	}
	p.profilesAfter[entry.Name] = entry
	p.features = append(p.features, profileFeatures(only(entry, patch.Fields...))...)
	p.write("profile", entry.Name, ifExists(stored, exists), entry, func(ctx context.Context) error {
		_, err := p.changeProfile(ctx, entry.Name, patch, !exists)
		return err
	})
	return nil
}

func ifExists(entry any, exists bool) any {
	if !exists {
		return nil
	}
	return entry
}

func (p *applyPlan) planProfileRemoval(ctx context.Context, stored client.Profile) error {
	entries := 0
	for _, list := range []client.MemoryList{memory.Notes, memory.User} {
		kept, err := p.memory.Entries(ctx, stored.Name, list)
		if err != nil {
			return err
		}
		entries += len(kept)
	}
	delete(p.profilesAfter, stored.Name)
	note := fmt.Sprintf("with its skills and its memory (entries: %d), which no file brings back", entries)
	// A cron job or a webhook that names it is an error, but a file has no say over these.
	users, err := p.tokensAndCardsOf(ctx, stored.Name)
	if err != nil {
		return err
	}
	if len(users) > 0 {
		note += "; it is still named by " + nameSome(users)
	}
	p.remove("profile", stored.Name, note, stored, func(ctx context.Context) error {
		_, err := p.RemoveProfile(ctx, stored.Name)
		return err
	})
	return nil
}

// profileAfter returns a profile as the file leaves it.
func (p *applyPlan) profileAfter(name string) (client.Profile, error) {
	name = profile.Canonical(name)
	after, exists := p.profilesAfter[name]
	switch {
	case exists:
		return after, nil
	case slices.ContainsFunc(p.stored.profiles, func(stored client.Profile) bool { return stored.Name == name }):
		return after, invalidf("--prune would remove the profile %s, which is in use: list it in the file", name)
	}
	return after, invalidf("no such profile %.80q: %s", name, suggest.Choices(name, slices.Sorted(maps.Keys(p.profilesAfter))))
}

func skillLabel(s fleetfile.Skill) string { return s.Profile + "/" + s.Name }

func (p *applyPlan) planSkills(ctx context.Context) error {
	p.skillsAfter = map[string]map[string]client.SkillInfo{}
	for name := range p.profilesAfter {
		p.skillsAfter[name] = map[string]client.SkillInfo{}
	}
	stored := map[string]fleetfile.Skill{}
	for _, skill := range p.stored.skills {
		stored[skillLabel(skill)] = skill
		if kept := p.skillsAfter[skill.Profile]; kept != nil {
			kept[skill.Name], _ = skillOf(skill.Folder()).Info() // It was checked when it was stored.
		}
	}
	names := listed{}
	for i, written := range p.file.Skills {
		at := p.source.Entry(fleetfile.Skills, i)
		entry, err := p.checkSkill(at, written)
		if err == nil {
			err = names.add(at, skillLabel(entry), "rename one")
		}
		if err != nil {
			return err
		}
		before, exists := stored[skillLabel(entry)]
		p.write("skill", skillLabel(entry), ifExists(before, exists), entry, func(ctx context.Context) error {
			_, err := p.AddSkills(ctx, entry.Profile, client.SkillsRequest{Skills: []client.SkillFolder{entry.Folder()}, Replace: true})
			return err
		})
	}
	for _, skill := range p.stored.skills {
		_, isListed := names[skillLabel(skill)]
		if _, ownerStays := p.profilesAfter[skill.Profile]; isListed || ownerStays && !p.prunes(ctx, fleetfile.Skills) {
			continue
		}
		delete(p.skillsAfter[skill.Profile], skill.Name)
		p.remove("skill", skillLabel(skill), "", skill, func(ctx context.Context) error {
			return p.RemoveSkills(ctx, skill.Profile, []string{skill.Name})
		})
	}
	return nil
}

// checkSkill returns a skill as an export would have it, and counts it among its profile's.
func (p *applyPlan) checkSkill(at fleetfile.Place, written fleetfile.Skill) (entry fleetfile.Skill, err error) {
	owner, err := p.profileAfter(written.Profile)
	if err != nil {
		return entry, refuseAt(at, "profile", err)
	}
	for _, path := range slices.Sorted(maps.Keys(written.Files)) {
		if file := written.Files[path]; file.Text != "" && len(file.Base64) > 0 {
			return entry, refuseAt(at, "files."+path+".base64", invalidf("%.200s has both a text and base64: keep one", path))
		}
	}
	if _, has := written.Files[skills.MainFile]; !has {
		return entry, refuseAt(at, "files", invalidf("the skill has no %s: add it under files", skills.MainFile))
	}
	skill := skillOf(written.Folder())
	info, err := skill.Info()
	if err = cmp.Or(err, checkSkillForSecrets(skill, info.Name, p.cfg.Secrets())); err != nil {
		return entry, refuseAt(at, "files", err)
	}
	if written.Name != "" && !strings.EqualFold(written.Name, info.Name) {
		return entry, refuseAt(at, "name", invalidf("its %s names the skill %s: make the two the same", skills.MainFile, info.Name))
	}
	p.skillsAfter[owner.Name][info.Name] = info
	return skillEntry(owner.Name, info.Name, written.Folder()), refuseAt(at, "", skills.CheckTotal(p.skillsAfter[owner.Name]))
}

// checkJobChoices is CheckChoices for a fleet as the file leaves it. It judges the choices that
// change, and those that name what the file removes.
func (p *applyPlan) checkJobChoices(ctx context.Context, source queue.Source, before, after queue.Choices) error {
	given := only(after, differing(before, after)...)
	owner, err := p.profileAfter(after.Profile)
	if err != nil {
		wasThere := slices.ContainsFunc(p.stored.profiles, func(stored client.Profile) bool { return stored.Name == after.Profile })
		if given.Profile != "" || wasThere {
			return err
		}
	}
	for _, written := range after.Skills {
		name := written[strings.LastIndex(written, "/")+1:]
		switch _, exists := p.skillsAfter[owner.Name][name]; {
		case exists:
		case slices.ContainsFunc(p.stored.skills, func(s fleetfile.Skill) bool { return s.Profile == owner.Name && s.Name == name }):
			return invalidf("--prune would remove the skill %s/%s, which is in use: list it in the file", owner.Name, name)
		case before.Profile != after.Profile || !slices.Contains(before.Skills, written):
			return invalidf("no such skill %.80q in the profile %s: add it under skills", name, owner.Name)
		}
	}
	return cmp.Or(p.checkByThemselves(ctx, source, given), p.checkWithProfile(ctx, source, given, after, owner))
}

// checkKept refuses to remove what a cron job or a webhook needs that stays, and is not in the file.
func (p *applyPlan) checkKept(ctx context.Context, what string, source queue.Source, choices queue.Choices) error {
	if !p.prune {
		return nil
	}
	if err := p.checkJobChoices(ctx, source, choices, choices); err != nil {
		section := fleetfile.Skills
		if _, stays := p.profilesAfter[profile.Canonical(choices.Profile)]; !stays {
			section = fleetfile.Profiles
		}
		return refuseAt(p.source.Section(section), "", fmt.Errorf("%w, or remove the %s", err, what))
	}
	return nil
}
