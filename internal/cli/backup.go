package cli

import (
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/internal/store/backup"
	"github.com/drover-fleet/drover/internal/text/display"
	"github.com/drover-fleet/drover/internal/wiring"
)

const inexactBackup = "this backup is not known to be of one instant, so work that changed while it was taken may come back damaged"

func (a *app) backupCommand() *cobra.Command {
	var hold time.Duration
	cmd := &cobra.Command{
		Use:     "backup FILE",
		GroupID: groupFleet,
		Short:   "Save the store to a file, also while the fleet works",
		Long: `Save the store to a file, also while the fleet works. With - it goes to standard output.

It has the blobs too, wherever they are kept. Settings are not in the store, and so
not in a backup.`,
		Args: takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withWholeStore(cmd.Context(), wiring.Lasting, func(s *session) error {
				var summary backup.Summary
				err := a.writeBackup(args[0], func(w io.Writer) (err error) {
					summary, err = backup.Write(cmd.Context(), s.store.Store, w, backup.Options{Place: a.storePlace(), Hold: hold})
					return err
				})
				if err != nil {
					return err
				}
				if !summary.Exact {
					a.warn("%s: take it while nothing writes, or with a longer --hold on a Redis that allows CLIENT TRACKING and CLIENT PAUSE", inexactBackup)
				}
				if summary.LostBlobs > 0 {
					a.warn("the blob store lacks or has damaged %s, and so does this backup", display.Count(summary.LostBlobs, "blob"))
				}
				if args[0] == "-" {
					return nil
				}
				return a.print(summary, fmt.Sprintf("Saved %s to %s", backupContents(summary), args[0]))
			})
		},
	}
	cmd.Flags().DurationVar(&hold, "hold", 2*time.Second, "let Redis hold a busy fleet's writes back for up to this `TIME`, at most twice; 0 is never")
	return cmd
}

func backupContents(s backup.Summary) string {
	if s.Blobs == 0 {
		return display.Count(s.Keys, "key")
	}
	return fmt.Sprintf("%s and %s (%s)", display.Count(s.Keys, "key"), display.Count(s.Blobs, "blob"), display.Bytes(s.BlobBytes))
}

// storePlace identifies the store that this command uses. It includes the host's name,
// since an address such as localhost means a different store on each machine.
func (a *app) storePlace() string {
	host, _ := os.Hostname()
	if u, err := url.Parse(a.settings.Redis.URL); err == nil && a.settings.Redis.URL != "" {
		return fmt.Sprintln(host, u.Host, u.Path, u.Query()["db"], u.Query()["master_name"])
	}
	return fmt.Sprintln(host, a.settings.Home)
}

// writeBackup leaves the whole new file at path, or else what was there.
func (a *app) writeBackup(path string, write func(io.Writer) error) error {
	if path == "-" {
		if isTerminal(a.stdout) {
			return badInput(errors.New("a backup is not text: send it to a file or a pipe"))
		}
		return write(a.stdout)
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if !replaceable(path) {
		return badInput(fmt.Errorf("%s exists and is not a backup: name another file", path))
	}
	temp, err := os.CreateTemp(filepath.Dir(path), ".drover-backup-*")
	if err != nil {
		return badInput(fmt.Errorf("cannot write in %s (%w): name a file in another folder", filepath.Dir(path), errors.Unwrap(err)))
	}
	defer os.Remove(temp.Name())
	err = write(temp)
	if err == nil {
		err = temp.Sync()
	}
	if err := errors.Join(err, temp.Close()); err != nil {
		return err
	}
	if err := os.Rename(temp.Name(), path); err != nil {
		return err
	}
	if folder, err := os.Open(filepath.Dir(path)); err == nil {
		_, _ = folder.Sync(), folder.Close() // Not every file system can sync a folder.
	}
	return nil
}

func replaceable(path string) bool {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return err != nil || info.Mode().IsRegular()
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	return backup.IsBackup(file)
}
