package cli

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/internal/store/backup"
	"github.com/drover-fleet/drover/internal/text/display"
	"github.com/drover-fleet/drover/internal/wiring"
	"github.com/drover-fleet/drover/queue"
)

// restored is what a restore prints.
type restored struct {
	Backup  backup.Summary `json:"backup"`
	StoreID string         `json:"store_id"`
}

func (a *app) restoreCommand() *cobra.Command {
	var id string
	cmd := &cobra.Command{
		Use:     "restore FILE",
		GroupID: groupFleet,
		Short:   "Fill an empty store from a backup",
		Long: `Fill an empty store from a backup. With - it is read from standard input.

A store finds its sandboxes and workspaces by its id, and removes those that it
does not know. Give --id keep if the original store is gone for good, and --id new
for a copy beside it. Without the flag, the id is kept only on the machine and at
the address where the backup was taken.`,
		Args: takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			content, err := a.openBackup(args[0])
			if err != nil {
				return badInput(err)
			}
			defer content.Close()
			file, err := backup.Check(ctx, content)
			if err != nil {
				return badInput(fmt.Errorf("%s: %w", args[0], err))
			}
			return a.withWholeStore(ctx, wiring.ToRestore, func(s *session) error {
				keep := id == "keep" || id == "" && file.IsFrom(a.storePlace())
				storeID, err := file.Restore(ctx, s.store.Store, keep)
				if errors.Is(err, backup.ErrRefused) || errors.Is(err, queue.ErrWrongBlobStore) {
					return badInput(err)
				} else if err != nil {
					return err
				}
				s.local.Record(ctx, "store.restore", storeID)
				if !file.Exact {
					a.warn(inexactBackup)
				}
				if workspaces, _ := s.Workspaces(ctx); id == "" && !keep && len(workspaces) > 0 {
					a.warn("the original may still be in use, so this store has a new id, and a workspace that has no checkpoint starts empty: " +
						"if the original is gone, restore into an empty store with --id keep")
				}
				return a.print(restored{file.Summary, storeID}, fmt.Sprintf("Restored %s, as of %s", backupContents(file.Summary), display.Time(&file.TakenAt)))
			})
		},
	}
	wordFlag(cmd, &id, "id", "the `CHOICE` of the store's id", []string{"keep", "new"})
	return cmd
}

// openBackup returns a file that can be read twice, so what comes from a pipe is put in one.
func (a *app) openBackup(path string) (file *os.File, err error) {
	file = a.stdin
	if path != "-" {
		if file, err = os.Open(path); err != nil {
			return nil, err
		}
	}
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		return file, nil
	}
	defer file.Close()
	if isTerminal(file) {
		return nil, errors.New("a backup cannot be typed: name its file, or send it through a pipe")
	}
	spool, err := os.CreateTemp("", "drover-restore-*")
	if err != nil {
		return nil, err
	}
	_ = os.Remove(spool.Name())
	if _, err = io.Copy(spool, file); err == nil {
		_, err = spool.Seek(0, io.SeekStart)
	}
	if err != nil {
		return nil, errors.Join(err, spool.Close())
	}
	return spool, nil
}
