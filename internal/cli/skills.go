package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/text/display"
	"github.com/drover-fleet/drover/internal/wiring"
)

// skillsCLI is what the commands under drover skills share.
type skillsCLI struct {
	*app
	// profile is the flag, and once the store is open, the profile's own name.
	profile  string
	category string
	force    bool
	fleet    fleet.Profiles
}

func (a *app) skillsCommand() *cobra.Command {
	k := &skillsCLI{app: a}
	add := k.command("add FOLDER...", "Store a folder with a SKILL.md, or all such folders below one", takes(1, 1000), wiring.Lasting, k.add)
	add.Flags().StringVar(&k.category, "category", "", "file them under this `NAME` (default: the folders in between)")
	add.Flags().BoolVarP(&k.force, "force", "f", false, "replace skills of the same name")
	list := k.command("list", "List the skills", takes(0, 0), wiring.AnyStore, k.list)
	remove := k.command("remove NAME...", "Remove skills", takes(1, 1000), wiring.Lasting, k.remove)
	list.Aliases, remove.Aliases = []string{"ls"}, []string{"rm", "delete"}

	cmd := parent("skills", "Keep instructions and scripts that agents load when they need them",
		add, list, k.command("show NAME [FILE]", "Show a skill, or print one of its files", takes(1, 2), wiring.AnyStore, k.show), remove)
	cmd.GroupID, cmd.Aliases = groupWork, []string{"skill"}
	cmd.Example = `  drover skills add ./release-notes
  drover run --skill release-notes "Write the notes for v2.1"`
	ownerFlag(cmd, &k.profile)
	return cmd
}

// ownerFlag refuses an empty name: an unset variable in a script must not stand
// for the default profile.
func ownerFlag(cmd *cobra.Command, name *string) {
	cmd.PersistentFlags().Func("profile", "the profile of this `NAME` (default: default)", func(given string) error {
		*name = strings.TrimSpace(given)
		if *name == "" {
			return errors.New("it is empty")
		}
		return nil
	})
}

func (k *skillsCLI) command(use, short string, args cobra.PositionalArgs, need wiring.StoreNeed, do func(context.Context, []string) error) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: args, RunE: func(cmd *cobra.Command, args []string) error {
		return k.withOwner(cmd.Context(), need, k.profile, func(s *session, owner string) error {
			k.profile, k.fleet = owner, s
			return do(cmd.Context(), args)
		})
	}}
}

func (k *skillsCLI) add(ctx context.Context, paths []string) error {
	folders, refused := fleet.ReadSkills(paths, k.category, k.settings.Secrets())
	if len(folders) == 0 {
		return badInput(refused)
	}
	added, err := k.fleet.AddSkills(ctx, k.profile, client.SkillsRequest{Skills: folders, Replace: k.force})
	if err != nil {
		return err
	}
	var lines []string
	for _, info := range added {
		lines = append(lines, info.Name+" added")
	}
	return cmp.Or(k.print(added, strings.Join(lines, "\n")), badInput(refused))
}

func (k *skillsCLI) list(ctx context.Context, _ []string) error {
	all, err := k.fleet.Skills(ctx, k.profile)
	if err != nil {
		return err
	}
	rows := [][]string{{"NAME", "CATEGORY", "DESCRIPTION"}}
	for _, info := range all {
		rows = append(rows, []string{info.Name, cmp.Or(info.Category, "-"), display.OneLine(info.Description, 80)})
	}
	return k.printTable(all, rows, "The profile "+k.profile+" has no skills. Add one with 'drover skills add FOLDER'.")
}

func (k *skillsCLI) show(ctx context.Context, args []string) error {
	skill, err := k.fleet.Skill(ctx, k.profile, args[0])
	if err != nil {
		return err
	}
	if len(args) > 1 {
		return k.showFile(skill, args[1])
	}
	info := skill.SkillInfo
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(skill.Files)), func(name string) bool { return name == client.SkillMainFile })
	content := string(skill.Files[client.SkillMainFile].Content)
	if k.json {
		return k.printJSON(struct {
			client.SkillInfo
			Files   []string `json:"files"`
			Content string   `json:"content"`
		}{info, others, content})
	}
	k.printFields([][2]string{{"Skill", info.Name}, {"Category", info.Category}, {"Files", strings.Join(others, "\n")}})
	return k.print(nil, "\n"+content)
}

func (k *skillsCLI) showFile(skill client.Skill, name string) error {
	file, ok := skill.Files[filepath.Clean(name)]
	switch {
	case !ok:
		return badInput(fmt.Errorf("the skill has no file %.200q: leave it out to see which it has", name))
	case k.json || isTerminal(k.stdout):
		return k.print(struct {
			File    string `json:"file"`
			Content string `json:"content"`
		}{name, string(file.Content)}, string(file.Content))
	}
	_, err := k.stdout.Write(file.Content)
	return err
}

func (k *skillsCLI) remove(ctx context.Context, names []string) error {
	if err := k.fleet.RemoveSkills(ctx, k.profile, names); err != nil {
		return err
	}
	return k.print(struct {
		Removed []string `json:"removed"`
	}{names}, strings.Join(names, ", ")+" removed")
}
