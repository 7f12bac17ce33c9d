package profile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/api/fields"
	"github.com/drover-fleet/drover/queue"
)

// freeFields are those of a job that give a submitter nothing that its profile lacks. A field
// that is in no list and no case of this file is refused, so a new one is safe until it is placed.
var freeFields = []string{
	"prompt", "key", "source", "source_id", "created_by", "submitter", "profile", "deliver", "timezone", "foreground",
	"provider", "model", "reasoning", "temperature", "top_p", "model_seed", "system_prompt", "max_steps", "timeout", "patience",
	"check_rounds", "check_timeout", "goal", "goal_max_turns", "output_schema", "ask", "ref",
	"deny_toolsets", "fresh_folder", "restart_on_loss", "no_agent", "only_asks", "check_reads_answer", "report", "report_since", "report_by",
}

// grantsFor gives the kinds of grant that a field of a job needs.
var grantsFor = map[string][]string{
	"check_command": {grantCheck}, "check": {grantCheck}, "script": {grantScript}, "setup": {grantScript},
	"harness": {grantHarness}, "harness_command": {grantHarness}, "push": {grantPush}, "pr": {grantPush},
	"workspace": {grantWorkspace}, "repo": {grantRepo}, "branch": {grantBranch}, "queue": {grantQueue}, "resources": {grantResources},
	"image": {grantImage}, "build": {grantImage}, "writable_root": {grantImage}, "scenario": {grantImage, grantScript, grantCheck},
}

// described has words for the fields whose names would mean little to a user.
var described = map[string]string{
	"check_command": "a check", "check": "a check", "script": "a script", "setup": "a row's files or set-up", "scenario": "a Harbor or SWE-bench task",
}

// ownedWorkspaces start the names of the workspaces that belong to cards, cron jobs and chats.
var ownedWorkspaces = []string{"card-", "cron-", "profile-"}

// Permit refuses a submitter's job that asks for more than the profile sets or grants, with a
// [queue.ErrForbidden]. It lets any other job pass. A toolset is allowed only if p.Toolsets
// names it, so the caller adds those that the named ones include.
func (p Profile) Permit(job queue.Job) error {
	if job.Submitter == nil {
		return nil
	}
	if err := job.MayUse(p.Name); err != nil {
		return err
	}
	if job.Harness == queue.OwnAgent {
		job.Harness = "" // That has only the profile's tools, and a review may name it.
	}
	own := fields.Of(&p)
	for _, field := range fields.Of(&job).Set() {
		if set, has := own.Get(field.Name); slices.Contains(freeFields, field.Name) || has && set.Name == field.Name && set.String() == field.String() {
			continue
		}
		if err := p.permitField(job, field); err != nil {
			return err
		}
	}
	return nil
}

// PermitMerge refuses a submitter's card that lands its commits, unless the profile grants that.
func (p Profile) PermitMerge(c queue.Creator) error {
	if c.Submitter == nil {
		return nil
	}
	return p.needs(grantMerge, "", "--merge")
}

func (p Profile) permitField(job queue.Job, field fields.Field) error {
	switch field.Name {
	case "backend":
		return p.refusef("choose the backend %.40s: leave it to the profile", job.Backend)
	case "cwd":
		return p.refusef("choose a folder on the workers: leave it out, and send files with --file")
	case "toolsets":
		return p.within("toolset", slices.DeleteFunc(slices.Clone(job.Toolsets), func(name string) bool { return name == noToolsets }), p.Toolsets)
	case "skills":
		// Loading a skill brings the toolset that can rewrite it.
		return p.within("toolset", []string{"skills"}, p.Toolsets)
	case "secrets":
		return p.within("secret", job.Secrets, p.Secrets)
	case "budget_usd", "budget_tokens":
		if p.Cost > 0 && job.Cost > p.Cost || p.Tokens > 0 && job.Tokens > p.Tokens {
			return p.refusef("have a budget above %s: lower it, or have an admin raise the profile's", p.Describe())
		}
		return nil
	case "setup":
		// An empty one only opens the sandbox.
		if job.Setup.Command == "" && len(job.Setup.Files) == 0 {
			return nil
		}
	case "push":
		if p.PR {
			return nil
		}
	case "workspace":
		if slices.ContainsFunc(ownedWorkspaces, func(start string) bool { return strings.HasPrefix(strings.ToLower(job.Workspace), start) }) {
			return p.refusef("use the workspace of a card, a cron job or a chat: choose another name than %s", job.Workspace)
		}
	}
	kinds, grantable := grantsFor[field.Name]
	if !grantable {
		return p.refusef("set %s: leave it out", field.Name)
	}
	name := ""
	if slices.Contains(namedKinds, field.Name) {
		name = field.String()
	}
	for _, kind := range kinds {
		if err := p.needs(kind, name, cmp.Or(described[field.Name], field.Name)); err != nil {
			return err
		}
	}
	return nil
}

// needs refuses the choice unless a grant of the kind covers the name, which may be empty.
func (p Profile) needs(kind, name, choice string) error {
	if p.Grants.allow(kind, name) {
		return nil
	}
	grant := kind
	if name != "" {
		choice, grant = fmt.Sprintf("the %s %.200s", choice, name), fmt.Sprintf("%s:%.200s", kind, name)
	}
	return p.refusef("have %s: an admin can add --grant %s to the profile", choice, grant)
}

func (p Profile) within(kind string, wanted, allowed []string) error {
	for _, name := range wanted {
		switch {
		case slices.Contains(allowed, name):
		case len(allowed) == 0:
			return p.refusef("ask for the %s %.80s, since the profile names none to choose from: leave it out", kind, name)
		default:
			return p.refusef("have the %s %.80s: choose among %s", kind, name, strings.Join(allowed, ", "))
		}
	}
	return nil
}

func (p Profile) refusef(format string, args ...any) error {
	return fmt.Errorf("%w: with the profile %s, a submitter's work cannot %s", queue.ErrForbidden, p.Name, fmt.Sprintf(format, args...))
}
