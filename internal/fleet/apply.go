package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aymanbagabas/go-udiff"
	"github.com/redis/go-redis/v9"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/api/fields"
	"github.com/drover-fleet/drover/internal/api/warning"
	"github.com/drover-fleet/drover/internal/fleet/fleetfile"
	"github.com/drover-fleet/drover/internal/text/clip"
	"github.com/drover-fleet/drover/internal/text/display"
	"github.com/drover-fleet/drover/internal/text/randid"
	"github.com/drover-fleet/drover/internal/text/redact"
)

const (
	// applyLock keeps two files from both creating a cron job of one name. It lasts for applyTimeout at most.
	applyLock    = "drover:live:apply"
	applyTimeout = time.Minute
	maxDiffBytes = 256 << 10
)

// Apply checks all of a file against the fleet, and only then makes its changes.
func (l *Local) Apply(ctx context.Context, in client.ApplyRequest) (none client.Applied, err error) {
	name := display.OneLine(cmp.Or(in.Filename, "content"), 200)
	file, source, err := fleetfile.Read(name, in.Content)
	if err = cmp.Or(CheckFileForSecrets(name, in.Content, l.cfg.Secrets()), err); err != nil {
		return none, invalidf("%w", err)
	}
	// A caller that gives up must not leave half of the changes made.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(warnOnce(ctx)), applyTimeout)
	defer cancel()
	if !in.DryRun {
		unlock, err := l.lockApply(ctx)
		if err != nil {
			return none, err
		}
		defer unlock()
	}
	p := &applyPlan{Local: l, file: file, source: source, prune: in.Prune}
	if err := p.make(ctx); err != nil {
		return none, err
	}
	// What others refer to is created first, and removed last.
	slices.Reverse(p.removals)
	steps := slices.Concat(p.writes, p.removals)
	applied := client.Applied{DryRun: in.DryRun, Changes: []client.AppliedChange{}, Unchanged: p.unchanged}
	for _, step := range steps {
		applied.Changes = append(applied.Changes, step.AppliedChange)
	}
	if in.DryRun {
		return applied, nil
	}
	slices.Sort(p.features)
	if err := l.runs.AllowFeatures(ctx, slices.Compact(p.features)); err != nil {
		return none, err
	}
	for i, step := range steps {
		if err := step.do(ctx); err != nil {
			return none, fmt.Errorf("%d of %d changes are made, so apply the file again: cannot %s the %s %s: %w", i, len(steps), step.Action, step.Kind, step.Name, err)
		}
	}
	return applied, nil
}

func (l *Local) lockApply(ctx context.Context) (unlock func(), err error) {
	store, own := l.runs.Redis(), randid.Hex(16)
	if err := store.SetNX(ctx, applyLock, own, applyTimeout).Err(); err != nil {
		return nil, err
	}
	// The reply to SETNX would not do, since the client may have sent it twice.
	holder, err := store.Get(ctx, applyLock).Result()
	if err != nil && !errors.Is(err, redis.Nil) {
		return nil, err
	}
	if holder != own {
		return nil, client.Errorf(client.CodeConflict, "another file is being applied: try again in a moment")
	}
	// Once ctx has ended this does nothing, and the lock may be another's.
	return func() { store.Del(ctx, applyLock) }, nil
}

// warnOnce drops a warning that has been given, since a change is checked again as it is made.
func warnOnce(ctx context.Context) context.Context {
	const most = 20
	given := map[string]bool{}
	return warning.To(ctx, func(text string) {
		if !given[text] && len(given) < most {
			given[text] = true
			warning.Sendf(ctx, "%s", text)
		}
	})
}

// CheckFileForSecrets refuses a file for Apply that holds one. A command calls it too, for the
// secrets of its own machine, which a server would not know.
func CheckFileForSecrets(name, content string, secrets []string) error {
	redacted := redact.New(secrets, false).String(content)
	if redacted == content {
		return nil
	}
	same := 0
	for same < min(len(content), len(redacted)) && content[same] == redacted[same] {
		same++
	}
	return invalidf("%s:%d: this holds a secret from your settings: take it out, and have the job ask for it by name", name, 1+strings.Count(content[:same], "\n"))
}

// applyPlan works out the steps from a fleet to a file.
type applyPlan struct {
	*Local
	file   fleetfile.File
	source fleetfile.Source
	prune  bool
	stored definitions

	// profilesAfter and skillsAfter are what the fleet will have. Skills are by profile, and then by name.
	profilesAfter map[string]client.Profile
	skillsAfter   map[string]map[string]client.SkillInfo

	writes, removals []applyStep
	unchanged        int
	// features are those that the writes need.
	features []string
}

type applyStep struct {
	client.AppliedChange
	do func(context.Context) error
}

func (p *applyPlan) make(ctx context.Context) (err error) {
	if p.stored, err = p.readDefinitions(ctx); err != nil {
		return err
	}
	for _, section := range []func(context.Context) error{p.planProfiles, p.planSkills, p.planCronJobs, p.planWebhooks} {
		if err := section(ctx); err != nil {
			return err
		}
	}
	return nil
}

// write plans a step, unless the entry stays as it is. before is nil for a new one.
func (p *applyPlan) write(kind, name string, before, after any, do func(context.Context) error) {
	action, old, text := "create", "", fleetfile.Entry(after)
	if before != nil {
		action, old = "update", fleetfile.Entry(before)
	}
	if old == text {
		p.unchanged++
		return
	}
	p.writes = append(p.writes, applyStep{client.AppliedChange{Action: action, Kind: kind, Name: name, Diff: diffOf(old, text)}, do})
}

func (p *applyPlan) remove(kind, name, note string, entry any, do func(context.Context) error) {
	change := client.AppliedChange{Action: "remove", Kind: kind, Name: name, Note: note, Diff: diffOf(fleetfile.Entry(entry), "")}
	p.removals = append(p.removals, applyStep{change, do})
}

func diffOf(before, after string) string {
	return clip.Bytes(udiff.Unified("fleet", "file", before, after), maxDiffBytes, "\n[The rest is left out.]\n")
}

// prunes reports whether something that the file does not list is removed. A file says nothing of a section that it lacks.
func (p *applyPlan) prunes(ctx context.Context, section string) bool {
	entries, _ := fields.Of(&p.file).Get(section)
	if p.prune && entries.Value.IsNil() {
		warning.Sendf(ctx, "the file lists no %s, so --prune removes none of those: to remove them all, write '%[1]s: []'", section)
	}
	return p.prune && !entries.Value.IsNil()
}

// refuseAt gives a refusal its place in the file. An outage is not the file's fault, and stays as it is.
func refuseAt(at fleetfile.Place, field string, err error) error {
	if err == nil || !client.AsError(err).Permanent() {
		return err
	}
	return invalidf("%s: %w", at.At(field), err)
}

// listed holds the places of a section's entries, by name.
type listed map[string]fleetfile.Place

func (all listed) add(at fleetfile.Place, name, fix string) error {
	if strings.TrimSpace(name) == "" {
		return invalidf("%s: this entry has no name: give it one", at.At("name"))
	}
	if first, twice := all[name]; twice {
		return invalidf("%s: the entry on line %d is named %.100q too: %s", at.At("name"), first.Line("name"), name, fix)
	}
	all[name] = at
	return nil
}

// checkEntry has a check's refusal name the line of the field that causes it, which is the one without which it goes away.
func checkEntry[T any](ctx context.Context, at fleetfile.Place, entry T, check func(context.Context, T) error) error {
	err := check(warning.To(ctx, func(text string) { warning.Sendf(ctx, "%s: %s", at.At(""), text) }), entry)
	if err == nil || !client.AsError(err).Permanent() {
		return err
	}
	quiet, suspect := warning.To(ctx, func(string) {}), ""
	// The profile comes last, since other fields are judged by it.
	names := slices.DeleteFunc(fields.Of(&entry).Set().Names(), func(name string) bool {
		return slices.Contains([]string{"name", "prompt", "schedule", "profile"}, name)
	})
	for _, name := range append(names, "profile") {
		var empty T
		without := entry
		fields.Copy(&without, &empty, []string{name})
		switch other := check(quiet, without); {
		case other == nil:
			return refuseAt(at, name, err)
		case other.Error() != err.Error():
			suspect = cmp.Or(suspect, name) // The entry has more than one error.
		}
	}
	return refuseAt(at, suspect, err)
}

// differing returns the names of the fields in which two entries differ.
func differing[T any](before, after T) (names []string) {
	old := fields.Of(&before)
	for i, field := range fields.Of(&after) {
		if field.IsSet() != old[i].IsSet() || field.IsSet() && fleetfile.Entry(field.Value.Interface()) != fleetfile.Entry(old[i].Value.Interface()) {
			names = append(names, field.Name)
		}
	}
	return names
}

// only returns an entry with no other fields than these.
func only[T any](entry T, names ...string) (part T) {
	fields.Copy(&part, &entry, names)
	return part
}
