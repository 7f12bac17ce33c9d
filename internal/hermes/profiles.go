package hermes

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/config"
	"github.com/drover-fleet/drover/internal/store/profile"
	"github.com/drover-fleet/drover/tools/memory"
)

type plannedProfile struct {
	profile.Profile
	home  *home
	notes notes
}

func (im *importer) planProfiles() (planned []plannedProfile) {
	for _, h := range im.homes {
		p := plannedProfile{Profile: profile.Profile{Name: h.profile}, home: h}
		soul, err := readText(filepath.Join(h.dir, "SOUL.md"))
		if err != nil || len(soul) > profile.MaxInstructions {
			p.notes.add("SOUL.md is left out: it is not a readable file of up to %d KB", profile.MaxInstructions>>10)
		} else {
			p.Instructions = strings.TrimSpace(im.secrets.String(soul))
		}
		var about struct{ Description string }
		if text, err := readText(filepath.Join(h.dir, "profile.yaml")); err != nil || yaml.Unmarshal([]byte(text), &about) != nil {
			p.notes.add("profile.yaml is left out: it is not valid YAML")
		}
		p.Description = about.Description
		// The main home's choices become drover's settings instead.
		if h != im.main() {
			im.chooseFor(&p)
		}
		planned = append(planned, p)
	}
	return planned
}

func (im *importer) chooseFor(p *plannedProfile) {
	h, m := p.home, p.home.models
	if m.err != nil {
		p.notes.add("it uses the default model: %v", m.err)
	} else if m.server.url != "" {
		p.Provider, p.Model = im.provide(m.server, h.profile), m.server.nameAt(m.model)
	}
	p.Reasoning = h.reasoning.levelFor(m.model, &p.notes)
	p.Toolsets = im.knownToolsets(config.List(h.take("platform_toolsets.cli", "toolsets")), &p.notes)
	p.Backend = im.knownBackend(h.take("terminal.backend"), &p.notes)
	if p.Backend != "" {
		p.Image = h.take("terminal." + p.Backend + "_image")
	}
}

func (im *importer) storeProfiles(ctx context.Context, planned []plannedProfile) error {
	known, err := im.Fleet.Profiles(ctx)
	if err != nil {
		return err
	}
	for _, p := range known {
		im.profiles[p.Name] = true
	}
	for _, p := range planned {
		outcome := Imported
		blank := p.Name == profile.Default && p.Instructions+p.Description == ""
		result, err := im.Fleet.ImportProfile(ctx, client.ProfileImport{Profile: p.Profile, DryRun: blank || im.DryRun})
		if result.Present {
			outcome, p.notes = Present, nil
		}
		switch {
		case errors.Is(err, profile.ErrInvalid):
			im.report("profile", p.Name, LeftOut, err.Error())
			continue
		case err != nil:
			return err
		case !blank || p.notes != nil:
			im.report("profile", p.Name, outcome, p.notes...)
		}
		im.profiles[p.Name] = true
		if err := errors.Join(im.storeMemory(ctx, p.home, memory.Notes), im.storeMemory(ctx, p.home, memory.User), im.storeSkills(ctx, p.home)); err != nil {
			return err
		}
	}
	return nil
}

// memoryLimit is that of the settings, as they are after the import.
func (im *importer) memoryLimit(target memory.Target) int {
	if limit, err := strconv.Atoi(im.wanted["memory."+string(target)+"_char_limit"]); err == nil && limit > 0 {
		return limit
	}
	if target == memory.User {
		return im.Settings.Memory.UserCharLimit
	}
	return im.Settings.Memory.MemoryCharLimit
}

func (im *importer) storeMemory(ctx context.Context, h *home, target memory.Target) error {
	file, limit := strings.ToUpper(string(target))+".md", im.memoryLimit(target)
	text, err := readText(filepath.Join(h.dir, "memories", file))
	if err != nil {
		im.report("memory", h.label(file), LeftOut, err.Error())
	}
	stored, err := im.Fleet.Memory(ctx, h.profile, target)
	// A dry run has stored no profile.
	if err != nil && !errors.Is(err, profile.ErrNotFound) {
		return err
	}
	var items []Item
	entries := stored.Entries
	for i, entry := range memory.Parse(text) {
		item := Item{Name: fmt.Sprintf("%s, entry %d", file, i+1), Outcome: LeftOut}
		switch more := append(slices.Clip(entries), entry); {
		case slices.Contains(entries, entry):
			item.Outcome = Present
		case im.secrets.String(entry) != entry:
			item.Notes = []string{"it holds a secret"}
		case utf8.RuneCountInString(memory.Format(more)) > limit:
			item.Notes = []string{fmt.Sprintf("the memory is full: raise memory.%s_char_limit, and import again", target)}
		default:
			item.Outcome, entries = Imported, more
		}
		items = append(items, item)
	}
	if added := entries[len(stored.Entries):]; len(added) > 0 && !im.DryRun {
		if err := im.Fleet.ImportMemory(ctx, h.profile, target, client.MemoryImport{Entries: added, Limit: limit}); err != nil {
			return err
		}
	}
	for _, item := range items {
		im.report("memory", h.label(item.Name), item.Outcome, item.Notes...)
	}
	return nil
}
