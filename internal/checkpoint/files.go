package checkpoint

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/backends"
)

// File is one that a user sends in.
type File struct {
	Entry
	Content []byte
}

// Pack stores files of the working folder as one layer, and returns its name.
func (s *Store) Pack(ctx context.Context, files []File) (string, error) {
	layer := &layerWriter{ctx: ctx, store: s}
	for _, file := range files {
		file.Path, file.Size = workRoot+"/"+file.Path, int64(len(file.Content))
		if err := layer.add(file.Entry, bytes.NewReader(file.Content)); err != nil {
			return layer.finish(err)
		}
	}
	return layer.finish(nil)
}

// CheckFiles says why Pack must not take these files, or why they could not be written out again.
func CheckFiles(files []File, secretValues []string) error {
	known := newSecrets(secretValues)
	modes := map[string]fs.FileMode{}
	for _, file := range files {
		if other, taken := modes[file.Path]; taken && (!other.IsDir() || !file.Mode.IsDir()) {
			return fmt.Errorf("two files have the path %.200q: give one another", file.Path)
		}
		modes[file.Path] = file.Mode
	}
	for _, file := range files {
		if !isInside(file.Path) {
			return fmt.Errorf("the path %.200q is not inside the run's folder: give a relative one, with no . or .. in it", file.Path)
		}
		if known.in(file.Content) || known.in([]byte(file.Path+"\x00"+file.Link)) {
			return fmt.Errorf("a file holds a secret from your settings: take it out of %.200q", known.mask(file.Path))
		}
		for dir := path.Dir(file.Path); dir != "."; dir = path.Dir(dir) {
			if mode, given := modes[dir]; given && !mode.IsDir() {
				return fmt.Errorf("%.200q lies below %.200q, which is no folder: give it another path", file.Path, dir)
			}
		}
	}
	return nil
}

// ErrClash means that a file would take the place of a folder, or a folder that of a file.
var ErrClash = errors.New("a file that was sent in does not fit")

// These print the first of the paths on their input that is a folder, and that is something else.
const (
	findFolder = `xargs -0 sh -c 'for f; do [ -L "$f" ] || [ ! -d "$f" ] || { printf %s "$f"; exit 255; }; done' sh; true`
	findOther  = `xargs -0 sh -c 'for f; do if [ -L "$f" ] || { [ -e "$f" ] && [ ! -d "$f" ]; }; then printf %s "$f"; exit 255; fi; done' sh; true`
)

// CheckFit returns ErrClash if Unpack would fail for what the session's folder already holds.
func (s *Store) CheckFit(ctx context.Context, session *backends.Session, layer string) error {
	entries, err := s.List(ctx, []string{layer})
	if err != nil {
		return err
	}
	files, dirs := map[string]bool{}, map[string]bool{}
	for _, e := range entries {
		dir := e.Path
		if !e.Mode.IsDir() {
			files[e.Path], dir = true, path.Dir(e.Path)
		}
		for ; dir != "."; dir = path.Dir(dir) {
			dirs[dir] = true
		}
	}
	work := rootOf(session, workRoot, session.Info().WorkDir).remote
	for _, check := range []struct {
		script, problem string
		paths           map[string]bool
	}{
		{findFolder, "is a folder already: end the path with a slash to put the file in it", files},
		{findOther, "is a file or a link already, where a folder is needed: choose another path", dirs},
	} {
		var found strings.Builder
		if _, err := work.run(ctx, backends.Helper{Script: check.script, Stdin: pathList(slices.Sorted(maps.Keys(check.paths))), Stdout: &found}); err != nil {
			return err
		}
		if found.Len() > 0 {
			return fmt.Errorf("%w: %.200q %s", ErrClash, strings.TrimPrefix(found.String(), "./"), check.problem)
		}
	}
	return nil
}

// Unpack writes the files of a layer that Pack has made into the folder where a session's shells start.
func (s *Store) Unpack(ctx context.Context, session *backends.Session, layer string) error {
	return s.unpack(ctx, []string{layer}, []root{rootOf(session, workRoot, session.Info().WorkDir)}, unchanged)
}

// List returns the entries of a checkpoint's working folder, by path.
func (s *Store) List(ctx context.Context, layers []string) (entries []Entry, err error) {
	err = s.walk(ctx, layers, inWorkFolder(func(e Entry, _ io.Reader) error {
		entries = append(entries, e)
		return nil
	}))
	slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.Path, b.Path) })
	return entries, err
}

// WriteTar writes a checkpoint's working folder as a tar archive.
func (s *Store) WriteTar(ctx context.Context, layers []string, w io.Writer) error {
	out := archive{tar.NewWriter(w)}
	if err := s.walk(ctx, layers, inWorkFolder(out.add)); err != nil {
		return err
	}
	return out.Close()
}

// ErrNoFile means that a checkpoint's working folder has no regular file at a path.
var ErrNoFile = errors.New("no such file")

// WriteFile writes the content of one file of a checkpoint's working folder. It follows no link.
func (s *Store) WriteFile(ctx context.Context, layers []string, path string, w io.Writer) error {
	written := errors.New("the file is written")
	err := s.walk(ctx, layers, inWorkFolder(func(e Entry, content io.Reader) error {
		// A list in JSON has a replacement character for each byte of a name that is not UTF-8.
		if string([]rune(e.Path)) != path || !e.Mode.IsRegular() {
			return nil
		}
		_, err := io.Copy(w, content)
		return cmp.Or(err, written)
	}))
	if errors.Is(err, written) {
		return nil
	}
	return cmp.Or(err, ErrNoFile)
}

// ExtractTar writes an archive from WriteTar into a folder that exists, and nothing outside it.
func ExtractTar(ctx context.Context, r io.Reader, dir string) error {
	each, finish := folder{dir}.write(ctx)
	for entries := tar.NewReader(r); ; {
		h, err := entries.Next()
		if errors.Is(err, io.EOF) {
			// The sender's error, if it has one, comes after the archive.
			_, err = io.Copy(io.Discard, r)
			return finish(err)
		} else if err != nil {
			return finish(err)
		}
		e, known := entryOf(h)
		if !known || !isInside(e.Path) {
			return finish(fmt.Errorf("the archive has %.200q, which is no file of its folder", h.Name))
		}
		if err := each(e, entries); err != nil {
			return finish(err)
		}
	}
}
