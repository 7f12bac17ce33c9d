package kanban

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/drover-fleet/drover/queue"
)

// cardContext is what a card's agent is told and given.
type cardContext struct {
	Detail
	// assignee has the choices of that profile. url and baseRef are set if the card works in a clone.
	assignee     queue.Choices
	url, baseRef string
	layout       layout
	parents      []Card
	recent       []string
	// files are written to the sandbox, and each has a line in fileLines.
	files     []queue.File
	fileLines []string
}

func (s *Store) gatherContext(ctx context.Context, card Card) (b cardContext, err error) {
	if b.Detail, err = s.detail(ctx, card); err != nil {
		return b, err
	}
	if b.parents, err = s.read(ctx, card.Parents); err != nil {
		return b, err
	}
	b.parents = slices.DeleteFunc(b.parents, func(parent Card) bool { return parent.CompletedAt == nil })
	if b.assignee, err = s.choicesOf(ctx, card.Assignee); err != nil {
		return b, err
	}
	b.url, b.baseRef = card.currentRepo(b.assignee)
	b.layout = card.layout(b.parents, b.url)
	var givers []string
	for _, parent := range b.parents {
		givers = append(givers, parent.ID)
	}
	if card.PartOf != "" {
		givers = append(givers, card.PartOf)
	}
	pipe := s.redis.Pipeline()
	recent := pipe.LRange(ctx, prefix+"recent:"+card.Board+"/"+card.Assignee, 0, -1)
	files := make([]*redis.StringSliceCmd, len(givers))
	for i, id := range givers {
		files[i] = pipe.HVals(ctx, prefix+"files:"+id)
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return b, fmt.Errorf("read the parents of %s: %w", card.ID, err)
	}
	b.recent = slices.DeleteFunc(recent.Val(), func(line string) bool {
		id, _, _ := strings.Cut(line, ":")
		return slices.Contains(card.Parents, id)
	})
	taken := map[string]bool{}
	b.addFiles(card.ID, b.Attachments, taken)
	for i, id := range givers {
		var attachments []Attachment
		if err := decodeFiles(files[i], &attachments); err != nil {
			return b, fmt.Errorf("read the attachments of %s: %w", id, err)
		}
		b.addFiles(id, attachments, taken)
	}
	return b, nil
}

// addFiles adds a card's files. One whose name is taken gets the card's id in front.
func (b *cardContext) addFiles(id string, attachments []Attachment, taken map[string]bool) {
	for _, a := range attachments {
		name := a.Filename
		// Some file systems ignore letter case.
		for taken[strings.ToLower(name)] {
			name = id + "-" + name
		}
		taken[strings.ToLower(name)] = true
		b.files = append(b.files, queue.File{Path: b.layout.inputs + "/" + name, Blob: blobName(id, a.Filename), Executable: a.Executable})
		b.fileLines = append(b.fileLines, fmt.Sprintf("%s/%s (%d bytes, from %s)", b.layout.shown, name, a.Size, id))
	}
}
