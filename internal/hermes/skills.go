package hermes

import (
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/host/hostpath"
	"github.com/drover-fleet/drover/internal/store/profile"
	"github.com/drover-fleet/drover/tools/skills"
)

// skillSettings is the section skills of config.yaml.
type skillSettings struct {
	Disabled         oneOrMore[string]            `yaml:"disabled"`
	PlatformDisabled map[string]oneOrMore[string] `yaml:"platform_disabled"`
	ExternalDirs     oneOrMore[string]            `yaml:"external_dirs"`
	Others           map[string]yaml.Node         `yaml:",inline"`
}

// readSkillSettings leaves the keys that it has no use for to be reported.
func (h *home) readSkillSettings() (set skillSettings, err error) {
	node := h.takeNode("skills")
	if node == nil {
		return set, nil
	}
	err = node.Decode(&set)
	for key, other := range set.Others {
		h.others["skills."+key] = &other
	}
	return set, err
}

// skillFolders returns the home's own skills, and then those of its external folders.
func (im *importer) skillFolders(h *home) (found []skills.Folder) {
	dirs := []string{filepath.Join(h.dir, "skills")}
	for _, dir := range h.skills.ExternalDirs {
		dir = os.Expand(dir, func(name string) string {
			if name == "HOME" {
				return "~"
			}
			return h.files.Variables[name]
		})
		if !filepath.IsAbs(dir) && !strings.HasPrefix(dir, "~") {
			dir = filepath.Join(h.dir, dir)
		}
		if dir = hostpath.Abs(dir); !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	for i, dir := range dirs {
		more, err := skills.Find(dir)
		if isExternal := i > 0; err != nil && (isExternal || exists(dir)) {
			im.report("skill", h.label(filepath.Base(dir)), LeftOut, err.Error())
		}
		found = append(found, more...)
	}
	return found
}

func (im *importer) storeSkills(ctx context.Context, h *home) error {
	known, err := im.Fleet.Skills(ctx, h.profile)
	if err != nil && !errors.Is(err, profile.ErrNotFound) {
		return err
	}
	stored := map[string]string{}
	im.skills[h.profile] = stored
	for _, info := range known {
		stored[skillKey(info.Name)] = info.Name
	}
	from := map[string]string{}
	for _, folder := range im.skillFolders(h) {
		base := filepath.Base(folder.Path)
		skill, changes, err := folder.Salvage()
		if err != nil {
			im.report("skill", h.label(base), LeftOut, err.Error())
			continue
		}
		info, _ := skill.Info() // Salvage has checked it.
		item := Item{Outcome: Imported, Notes: changes}
		names := func(listed string) bool { return skillKey(listed) == skillKey(info.Name) }
		switch first := from[info.Name]; {
		case slices.ContainsFunc(h.skills.Disabled, names):
			item = Item{Outcome: LeftOut, Notes: []string{"it is disabled in Hermes: 'drover skills add' stores it"}}
		case first != "":
			item = Item{Outcome: LeftOut, Notes: []string{folder.Path + " has the same name as " + first}}
		case slices.ContainsFunc(known, func(k skills.Info) bool { return k.Name == info.Name }):
			item = Item{Outcome: Present}
		default:
			if platforms := h.skills.platformsWithout(names); platforms != "" {
				item.Notes = append(item.Notes, "Hermes has it disabled for "+platforms+", and here all of the profile's runs have it")
			}
			err = im.write(func() error {
				_, err := im.Fleet.AddSkills(ctx, h.profile, client.SkillsRequest{Skills: []client.SkillFolder{fleet.FolderOf(skill)}})
				return err
			})
		}
		if err != nil {
			if status := client.AsError(err).Code.Status(); status != http.StatusBadRequest && status != http.StatusRequestEntityTooLarge {
				return err
			}
			item = Item{Outcome: LeftOut, Notes: []string{err.Error()}}
		}
		if item.Outcome != LeftOut {
			from[info.Name], stored[skillKey(info.Name)] = folder.Path, info.Name
			if stored[skillKey(base)] == "" {
				stored[skillKey(base)] = info.Name
			}
		}
		im.report("skill", h.label(info.Name), item.Outcome, item.Notes...)
	}
	return nil
}

func (set skillSettings) platformsWithout(names func(string) bool) string {
	var platforms []string
	for platform, disabled := range set.PlatformDisabled {
		if slices.ContainsFunc(disabled, names) {
			platforms = append(platforms, platform)
		}
	}
	slices.Sort(platforms)
	return strings.Join(platforms, ", ")
}

// skillKey is the same for a skill's name in Hermes, with or without its category, and here.
func skillKey(name string) string { return slug(name[strings.LastIndex(name, "/")+1:]) }

// renameSkills gives a job's skills the names that they have here. Hermes also finds one by its folder.
func (im *importer) renameSkills(p *plannedJob) {
	p.Skills = slices.Clone(p.Skills)
	for i, name := range p.Skills {
		if stored := im.skills[profile.Canonical(p.Profile)][skillKey(name)]; stored != "" {
			p.Skills[i] = stored
		} else {
			p.notes.add("it runs without its skill %.80s, which is not imported", name)
		}
	}
}
