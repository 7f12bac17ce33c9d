package fleet

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/drover-fleet/drover/blob"
	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/api/warning"
	"github.com/drover-fleet/drover/internal/checkpoint"
	"github.com/drover-fleet/drover/internal/host/hostpath"
	"github.com/drover-fleet/drover/queue"
)

func (l *Local) checkpoints() *checkpoint.Store {
	return checkpoint.NewStore(l.runs.Blobs(), checkpoint.Config{})
}

// RunFiles lists a run's working folder as it was after a step.
func (l *Local) RunFiles(ctx context.Context, id string, q client.StepQuery) ([]client.StoredFile, error) {
	layers, err := l.layersAfter(ctx, id, q)
	if err != nil {
		return nil, err
	}
	entries, err := l.checkpoints().List(ctx, layers)
	files := make([]client.StoredFile, len(entries))
	for i, e := range entries {
		kind := map[fs.FileMode]string{0: "file", fs.ModeDir: "folder", fs.ModeSymlink: "link"}[e.Mode.Type()]
		files[i] = client.StoredFile{Path: e.Path, Type: kind, Mode: fmt.Sprintf("%04o", e.Mode.Perm()), Size: e.Size, Link: e.Link}
	}
	return files, explainMissingBlob(err)
}

// RunFile writes the content of one of those files.
func (l *Local) RunFile(ctx context.Context, id string, q client.FileQuery, w io.Writer) error {
	layers, err := l.layersAfter(ctx, id, q.StepQuery)
	if err != nil {
		return err
	}
	err = l.checkpoints().WriteFile(ctx, layers, q.Path, w)
	if errors.Is(err, checkpoint.ErrNoFile) {
		return client.Errorf(client.CodeFilesNotFound, "%s has no file %.200q: 'drover runs files %[1]s' lists them", id, q.Path)
	}
	return explainMissingBlob(err)
}

// RunArchive writes that folder as a tar archive.
func (l *Local) RunArchive(ctx context.Context, id string, q client.StepQuery, w io.Writer) error {
	layers, err := l.layersAfter(ctx, id, q)
	if err != nil {
		return err
	}
	return explainMissingBlob(l.checkpoints().WriteTar(ctx, layers, w))
}

// TrialFiles writes the artifacts of a batch's trial as a tar archive.
func (l *Local) TrialFiles(ctx context.Context, run string, w io.Writer) error {
	return l.RunArchive(ctx, run, client.StepQuery{}, w)
}

// RunDiff writes what a run, or one step, changed.
func (l *Local) RunDiff(ctx context.Context, id string, q client.StepQuery, w io.Writer) error {
	s, err := l.readSteps(ctx, id, q)
	if err != nil {
		return err
	}
	to, err := s.after(q)
	if err != nil {
		return err
	}
	from, err := s.before(q)
	if err != nil {
		return err
	}
	// A file that one of the two lacks would pass for deleted, or for new.
	leftOut := slices.Compact(slices.Sorted(slices.Values(slices.Concat(from.LeftOut, to.LeftOut))))
	warnOfLeftOut(ctx, leftOut)
	return explainMissingBlob(l.checkpoints().Diff(ctx, from.Layers, to.Layers, leftOut, w))
}

func (l *Local) layersAfter(ctx context.Context, id string, q client.StepQuery) ([]string, error) {
	s, err := l.readSteps(ctx, id, q)
	if err != nil {
		return nil, err
	}
	files, err := s.after(q)
	if err != nil {
		return nil, err
	}
	warnOfLeftOut(ctx, files.LeftOut)
	return files.Layers, nil
}

func warnOfLeftOut(ctx context.Context, names []string) {
	if len(names) > 0 {
		warning.Sendf(ctx, "these held a secret or could not be read, so they were not stored and are left out: %q", names)
	}
}

func explainMissingBlob(err error) error {
	if errors.Is(err, blob.ErrNotFound) {
		return client.Errorf(client.CodeFilesNotFound, "the run's files are no longer stored (%w): in Redis, those of finished runs give way to new ones, so set blobs.url to keep them", err)
	}
	return err
}

// storeInputs checks all the files before it stores any.
func (l *Local) storeInputs(ctx context.Context, given []client.File) (*queue.Inputs, error) {
	if len(given) == 0 {
		return nil, nil
	}
	files, err := CheckFiles(given, l.cfg.Secrets())
	if err != nil {
		return nil, err
	}
	sum := sha256.New()
	if err := json.NewEncoder(sum).Encode(given); err != nil {
		return nil, err
	}
	name, err := l.checkpoints().Pack(ctx, files)
	if err != nil {
		return nil, fmt.Errorf("store the files: %w", err)
	}
	return &queue.Inputs{Blob: name, SHA256: hex.EncodeToString(sum.Sum(nil))}, nil
}

// CheckFiles refuses files that a run cannot start with. A command calls it too, for the
// secrets of its own machine, which a server would not know.
func CheckFiles(given []client.File, secrets []string) ([]checkpoint.File, error) {
	files, size := make([]checkpoint.File, len(given)), 0
	for i, f := range given {
		e := checkpoint.Entry{Path: f.Path, Mode: 0o644, ModTime: time.Now(), Link: f.Link}
		switch {
		case (f.Folder || f.Link != "") && len(f.Content) > 0, f.Folder && f.Link != "":
			return nil, invalidf("%.200q is more than one of a file, a link and a folder: choose one", f.Path)
		case f.Folder:
			e.Mode = fs.ModeDir | 0o755
		case f.Link != "":
			e.Mode = fs.ModeSymlink | 0o777
		case f.Executable:
			e.Mode = 0o755
		}
		files[i], size = checkpoint.File{Entry: e, Content: f.Content}, size+len(f.Content)
	}
	if err := checkFileLimits(len(files), int64(size)); err != nil {
		return nil, err
	}
	if err := checkpoint.CheckFiles(files, secrets); err != nil {
		return nil, invalidf("%w", err)
	}
	return files, nil
}

func checkFileLimits(count int, size int64) error {
	if count > client.MaxFiles || size > client.MaxFileBytes {
		return client.Errorf(client.CodeTooLarge, "the files are over %d MB or more than %d: send fewer, put them in the image, or have the agent fetch them",
			client.MaxFileBytes>>20, client.MaxFiles)
	}
	return nil
}

// ReadFiles reads files and folders of this machine, each given as LOCAL or LOCAL:PATH.
// It learns of a size over the limit before it reads the file.
func ReadFiles(specs []string) (files []client.File, err error) {
	var size int64
	for _, spec := range specs {
		local, target := splitFileSpec(spec)
		// The link that is named is followed, and those below it are sent as links.
		root, err := filepath.EvalSymlinks(hostpath.Abs(local))
		if err != nil || local == "" {
			return nil, invalidf("--file %.200q does not exist: name a file or a folder on this machine", local)
		}
		err = filepath.Walk(root, func(name string, info fs.FileInfo, err error) error {
			if err != nil {
				return err
			}
			if info.Mode().IsRegular() {
				size += info.Size()
			}
			if err := checkFileLimits(len(files), size); err != nil {
				return err
			}
			file := client.File{Path: path.Join(target, strings.TrimPrefix(name, root))}
			if target == "." && !info.IsDir() && name == root {
				file.Path = filepath.Base(local)
			}
			switch mode := info.Mode(); {
			case !utf8.ValidString(file.Path):
				return fmt.Errorf("the name %q is not UTF-8: rename it", name)
			case file.Path == ".":
				return nil
			case mode.IsDir():
				file.Folder = true
			case mode.IsRegular():
				file.Executable = mode&0o100 != 0
				file.Content, err = os.ReadFile(name)
			case mode&fs.ModeSymlink != 0:
				file.Link, err = os.Readlink(name)
			case name == root:
				return errors.New("it is neither a file nor a folder")
			default:
				return nil
			}
			files = append(files, file)
			return err
		})
		if err != nil {
			return nil, invalidf("--file %.200s: %w", local, err)
		}
	}
	return files, nil
}

// splitFileSpec takes a colon for part of the local name if a file of the whole name exists.
// A path that ends with a slash is a folder to put it in, as for cp.
func splitFileSpec(spec string) (local, target string) {
	local = spec
	if _, err := os.Lstat(hostpath.ExpandHome(spec)); err != nil {
		if colon := strings.LastIndexByte(spec, ':'); colon >= 0 {
			local, target = spec[:colon], spec[colon+1:]
		}
	}
	if target == "" || strings.HasSuffix(target, "/") {
		// The names . and .. stand for what is in that folder.
		if name := filepath.Base(local); name != ".." {
			target += name
		}
	}
	return local, path.Clean(target)
}
