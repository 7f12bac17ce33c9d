// Package hermes carries a Hermes Agent home over into drover.
//
// It only adds: whatever drover has under the same name or id stays as it is, so
// an import can be repeated, also after it was interrupted. Nothing that it adds
// starts by itself, and it never writes to Hermes's home.
package hermes

import (
	"context"
	"crypto/sha256"
	"fmt"

	"github.com/drover-fleet/drover/internal/config"
	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/text/redact"
)

// Options says where an import goes, and what is known there.
type Options struct {
	Fleet    fleet.Fleet
	Settings *config.Loaded
	// DryRun makes the same report, and changes nothing.
	DryRun bool
	// Zone is for cron jobs where Hermes's settings name none.
	Zone string
	// CheckNames refuses toolsets and a backend that drover does not have.
	CheckNames func(toolsets []string, backend string) error
}

// Outcome is what became of an item.
type Outcome string

// The outcomes.
const (
	Imported Outcome = "imported"
	// Present items were in drover already.
	Present Outcome = "present"
	LeftOut Outcome = "left_out"
)

// Item is one line of the report. It holds no setting's value.
type Item struct {
	Kind    string  `json:"kind"`
	Name    string  `json:"name"`
	Outcome Outcome `json:"outcome"`
	// Notes say why it was left out, or what changed on the way.
	Notes []string `json:"notes,omitempty"`
}

// notes gathers what there is to say of one item.
type notes []string

func (n *notes) add(format string, args ...any) { *n = append(*n, fmt.Sprintf(format, args...)) }

type importer struct {
	Options
	*Source
	items []Item
	// wanted holds the settings to be stored, by key.
	wanted map[string]string
	// providers holds the name of the entry in wanted for each model server.
	providers map[endpoint]string
	// profiles holds those that exist, or would but for a dry run.
	profiles map[string]bool
	// skills holds the names of each profile's, likewise, by the key of each name that Hermes knows them by.
	skills  map[string]map[string]string
	secrets *redact.Redactor
}

// Import returns what it did, also with an error.
func Import(ctx context.Context, source *Source, opts Options) ([]Item, error) {
	im := &importer{
		Options: opts, Source: source, items: []Item{}, secrets: source.redactor(),
		wanted: map[string]string{}, providers: map[endpoint]string{}, profiles: map[string]bool{}, skills: map[string]map[string]string{},
	}
	// Profiles and jobs may name model servers and targets, which are settings too.
	im.planSettings()
	profiles, jobs := im.planProfiles(), im.planJobs()
	webhooks := im.planWebhooks()
	for _, step := range []func() error{
		im.storeSettings,
		func() error { return im.storeProfiles(ctx, profiles) },
		func() error { return im.storeJobs(ctx, jobs) },
		func() error { return im.storeWebhooks(ctx, webhooks) },
		func() error { return im.storeBoards(ctx) },
	} {
		if err := step(); err != nil {
			return im.items, err
		}
	}
	for _, h := range im.homes {
		im.listUnread(h)
	}
	return im.items, nil
}

func (im *importer) report(kind, name string, outcome Outcome, notes ...string) {
	for i, note := range notes {
		notes[i] = im.secrets.String(note)
	}
	im.items = append(im.items, Item{kind, im.secrets.String(name), outcome, notes})
}

// write stores something, unless this is a dry run.
func (im *importer) write(store func() error) error {
	if im.DryRun {
		return nil
	}
	return store()
}

// hexOf returns that many hex digits of the parts' hash, so that a repeated import gives the same ids.
func hexOf(digits int, parts ...string) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))[:digits]
}
