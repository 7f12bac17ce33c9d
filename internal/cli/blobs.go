package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/internal/config"
	"github.com/drover-fleet/drover/internal/text/display"
	"github.com/drover-fleet/drover/internal/wiring"
	"github.com/drover-fleet/drover/queue"
)

const blobsURLKey = "blobs.url"

func (a *app) blobsCommand() *cobra.Command {
	cmd := parent("blobs", "Change where runs' files, attachments and finished journals are kept", a.blobsMoveCommand())
	cmd.GroupID = groupFleet
	return cmd
}

// blobsRole comes first in a process that needs blobs, so that no other role starts with the wrong ones.
func (a *app) blobsRole(ctx context.Context, s *wiring.Store) (stop func(context.Context), err error) {
	return func(context.Context) {}, badInput(s.CheckBlobs(ctx, a.log))
}

func (a *app) blobsMoveCommand() *cobra.Command {
	var request queue.BlobMove
	cmd := &cobra.Command{
		Use:   "move URL",
		Short: "Copy the blobs to another store, and use that",
		Long: `Copy the blobs to another store, read each back, and have the whole fleet use that store.

URL is file:///PATH, or s3://BUCKET/PREFIX with an optional ?endpoint=URL. Every worker
and server must be able to reach it. The fleet may go on working, and a move that
was interrupted can be run again. An old folder or bucket is left as it is.`,
		Example: `  drover blobs move file:///mnt/shared/drover
  drover blobs move "s3://agents/drover?endpoint=https://s3.example.com"`,
		Args: takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			request.URL = args[0]
			return a.withWholeStore(cmd.Context(), wiring.Lasting, func(s *session) error {
				if s.ownStore() && !s.store.Embedded.Durable() {
					return badInput(errors.New("the store is in memory, and its blobs with it: stop 'drover up --ephemeral' first"))
				}
				moved, err := s.store.Blobs().Move(cmd.Context(), request)
				if errors.Is(err, queue.ErrWrongBlobStore) {
					return badInput(err)
				}
				if err != nil {
					return fmt.Errorf("%w; nothing is lost, and the move can be run again", err)
				}
				s.local.Record(cmd.Context(), "blobs.move", "blobs")
				return a.reportMove(moved)
			})
		},
	}
	cmd.Flags().BoolVar(&request.SourceLost, "lost", false, "the present store is gone for good: switch without the blobs that cannot be read")
	return cmd
}

func (a *app) reportMove(moved queue.BlobsMoved) error {
	if moved.Lost > 0 {
		a.warn("the old store had lost %s, so the runs and cards that need them will say so", display.Count(moved.Lost, "blob"))
	}
	a.updateBlobsURL(moved.URL)
	if moved.From == moved.URL && moved.Blobs == 0 {
		return a.print(moved, "The blobs are at "+moved.URL)
	}
	return a.print(moved, fmt.Sprintf("Moved %s (%s) from %s to %s",
		display.Count(moved.Blobs, "blob"), display.Bytes(moved.Bytes), cmp.Or(moved.From, "Redis"), moved.URL))
}

// updateBlobsURL keeps an outdated setting from stopping the next start of a worker.
func (a *app) updateBlobsURL(url string) {
	if a.settings.Blobs.URL == "" || a.settings.Blobs.URL == url {
		return
	}
	origin := a.settings.Origin(blobsURLKey)
	if (origin == config.FromFile || origin == config.FromDotenv) && config.Set(a.settings.Home, blobsURLKey, url) == nil {
		a.warn("blobs.url in this home now names the new store: change it on the other machines too, before their workers restart")
		return
	}
	a.warn("blobs.url still names the old store: change it everywhere before a worker or server restarts")
}
