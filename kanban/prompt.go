package kanban

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/drover-fleet/drover/queue"
)

// These limit how much of a card's history and parents goes into its prompt.
const (
	promptRuns       = 10
	promptComments   = 30
	commentBytes     = 2 << 10
	handoffBytes     = 4 << 10
	allHandoffsBytes = 200 << 10
	listedFiles      = 200
)

// prompt is the text of a card's run, while it is written.
type prompt struct{ strings.Builder }

func (p *prompt) card(card Card) {
	fmt.Fprintf(p, "# Card %s: %s", card.ID, card.Title)
	if body := strings.TrimSpace(card.Body); body != "" {
		p.WriteString("\n\n" + body)
	}
}

// section writes nothing if all the items are empty.
func (p *prompt) section(title string, items ...string) {
	if strings.Join(items, "") == "" {
		return
	}
	fmt.Fprintf(p, "\n\n## %s", title)
	for _, item := range items {
		// The indent keeps a text's own lines from being read as items or headings.
		p.WriteString("\n- " + strings.ReplaceAll(item, "\n", "\n  "))
	}
}

func (p *prompt) bounded() string { return shorten(p.String(), queue.MaxPromptBytes-100) }

func (b *cardContext) prompt() string {
	var text prompt
	text.card(b.Card)
	text.WriteString("\n\n" + b.layout.description)
	if b.Tenant != "" {
		text.WriteString(" The tenant is " + b.Tenant + ".")
	}
	if b.PartOf != "" {
		text.WriteString(" This card is one part of " + b.PartOf + ".")
	}
	if b.Phase == PhaseReview {
		text.section("The work to review, as "+b.Assignee+" describes it", describeHandoff(b.Handoff, MaxTextBytes))
		text.section("Why it was last sent back", b.Feedback)
	} else {
		if len(b.Parts) > 0 {
			text.WriteString(" This card was split into others, which are its parents. Check that together they do what it asks, and do only what is left.")
		}
		text.section("Why this card was sent back to you", b.Feedback)
	}
	text.section("Files", b.fileLines[:min(len(b.fileLines), listedFiles)]...)
	b.writeHistory(&text)
	if strings.Contains(text.String(), cutMark) || len(b.Comments) > promptComments {
		text.WriteString("\n\nkanban_show gives what is cut or left out here.")
	}
	return text.bounded()
}

func (b *cardContext) writeHistory(text *prompt) {
	text.section("Earlier runs of this card", lastOf(b.Ended, promptRuns, func(run EndedRun) string {
		return fmt.Sprintf("%d, %s: %s", run.Number, run.Outcome, shorten(cmp.Or(run.Error, run.Summary), commentBytes))
	})...)
	text.section("Parents", lastOf(b.parents, maxParents, b.describeParent)...)
	if b.Phase == PhaseWork {
		text.section("Lately completed by "+b.Assignee, b.recent...)
	}
	text.section("Comments", lastOf(b.Comments, promptComments, func(c Comment) string {
		return c.Author + ": " + shorten(c.Body, commentBytes)
	})...)
}

func (b *cardContext) describeParent(parent Card) string {
	room := min(handoffBytes, allHandoffsBytes/len(b.parents))
	text := fmt.Sprintf("%s (%s): %s", parent.ID, shorten(parent.Title, 200), describeHandoff(parent.Handoff, room))
	if parent.Workspace.Kind == Worktree {
		text += "\nBranch: " + parent.branch()
	}
	if parent.PullRequest != "" {
		text += "\nPull request: " + parent.PullRequest
	}
	return text
}

func describeHandoff(h Handoff, room int) string {
	text := shorten(cmp.Or(h.Summary, "no summary"), room)
	if len(h.Metadata) > 0 {
		text += "\nMetadata: " + shorten(string(h.Metadata), room)
	}
	return text
}

// lastOf describes the last few items.
func lastOf[T any](items []T, limit int, describe func(T) string) (lines []string) {
	for _, item := range items[max(0, len(items)-limit):] {
		lines = append(lines, describe(item))
	}
	return lines
}
