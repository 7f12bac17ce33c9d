package checkpoint

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// endName is an archive's last entry. Without it, one that was cut between two entries would look whole.
const endName = "end"

// removedType marks a path that an earlier layer has and this one removes, as overlay file systems do.
const removedType = tar.TypeChar

// headerOf uses GNU's format, which takes any name, and which busybox reads.
func headerOf(e Entry) *tar.Header {
	h := &tar.Header{Format: tar.FormatGNU, Name: e.Path, Mode: int64(permissions(e.Mode)), ModTime: time.Unix(max(0, e.ModTime.Unix()), 0)}
	switch {
	case e.Mode.IsDir():
		h.Typeflag = tar.TypeDir
	case e.Mode.IsRegular():
		h.Typeflag, h.Size = tar.TypeReg, e.Size
	default:
		h.Typeflag, h.Linkname = tar.TypeSymlink, e.Link
	}
	return h
}

// entryOf reports false for anything but a file, a link or a folder.
func entryOf(h *tar.Header) (Entry, bool) {
	var kind uint32
	switch h.Typeflag {
	case tar.TypeReg, tar.TypeGNUSparse:
		kind = unix.S_IFREG
	case tar.TypeSymlink:
		kind = unix.S_IFLNK
	case tar.TypeDir:
		kind = unix.S_IFDIR
	}
	mode, known := fileMode(kind | uint32(h.Mode&0o7777))
	return Entry{Path: h.Name, Mode: mode, Size: h.Size, ModTime: h.ModTime, Link: h.Linkname}, known
}

var buffers = sync.Pool{New: func() any { return new([128 << 10]byte) }}

// copyContent is io.Copy without a new buffer for each file.
func copyContent(w io.Writer, content io.Reader) error {
	buffer := buffers.Get().(*[128 << 10]byte)
	defer buffers.Put(buffer)
	_, err := io.CopyBuffer(struct{ io.Writer }{w}, struct{ io.Reader }{content}, buffer[:])
	return err
}

// archive writes entries as tar.
type archive struct{ *tar.Writer }

func (a archive) add(e Entry, content io.Reader) error {
	if err := a.WriteHeader(headerOf(e)); err != nil || !e.Mode.IsRegular() {
		return err
	}
	return copyContent(a, content)
}

func (a archive) remove(path string) error {
	return a.WriteHeader(&tar.Header{Format: tar.FormatGNU, Name: path, Typeflag: removedType})
}

func (a archive) end() error {
	if err := a.WriteHeader(&tar.Header{Name: endName, Typeflag: tar.TypeReg}); err != nil {
		return err
	}
	return a.Close()
}

// merger reads archives, the newest first, and passes on the newest version of each path.
// Files come first, then links, then folders from the inside out. So nothing is written
// through a link, and a folder gets its mode only after its content.
type merger struct {
	each        visit
	seen        map[string]bool
	parents     map[string]bool
	links, dirs []Entry
}

func newMerger(each visit) *merger {
	return &merger{each: each, seen: map[string]bool{}, parents: map[string]bool{}}
}

func (m *merger) read(r io.Reader) error {
	entries := tar.NewReader(r)
	for {
		h, err := entries.Next()
		switch {
		case err != nil:
			return readError(err)
		case h.Name == endName:
			// The checksum comes after the end.
			_, err := io.Copy(io.Discard, r)
			return readError(err)
		case !isInside(h.Name) || !strings.Contains(h.Name, "/"):
			return fmt.Errorf("%w: it has the path %.200q, which leaves its folder", ErrCorrupt, h.Name)
		case len(m.seen) >= maxLayers*MaxEntries:
			return fmt.Errorf("%w: it has too many entries", ErrCorrupt)
		case m.seen[h.Name]:
			continue
		}
		m.seen[h.Name] = true
		if e, present := entryOf(h); present {
			if err := m.take(e, layerContent{entries}); err != nil {
				return err
			}
		}
	}
}

func (m *merger) take(e Entry, content io.Reader) error {
	for dir := path.Dir(e.Path); dir != "." && !m.parents[dir]; dir = path.Dir(dir) {
		m.parents[dir] = true
	}
	switch {
	case e.Mode.IsRegular():
		return m.each(e, content)
	case e.Mode.IsDir():
		m.dirs = append(m.dirs, e)
	default:
		m.links = append(m.links, e)
	}
	return nil
}

func (m *merger) finish() error {
	if at := slices.IndexFunc(m.links, func(link Entry) bool { return m.parents[link.Path] }); at >= 0 {
		return fmt.Errorf("%w: it has entries below the link %.200q", ErrCorrupt, m.links[at].Path)
	}
	slices.SortFunc(m.dirs, func(a, b Entry) int { return strings.Compare(b.Path, a.Path) })
	for _, e := range slices.Concat(m.links, m.dirs) {
		if err := m.each(e, nil); err != nil {
			return err
		}
	}
	return nil
}

// sourceError is a failure to get an archive's bytes, which says nothing about the archive.
type sourceError struct{ error }

func (e sourceError) Unwrap() error { return e.error }

// source marks the errors of a reader as such.
type source struct{ io.Reader }

func (s source) Read(p []byte) (int, error) {
	n, err := s.Reader.Read(p)
	if err != nil && err != io.EOF {
		err = sourceError{err}
	}
	return n, err
}

func readError(err error) error {
	if _, ofSource := errors.AsType[sourceError](err); err == nil || ofSource {
		return err
	}
	// The cause is not wrapped, so that no caller takes it for the end of a file.
	return fmt.Errorf("%w: %s", ErrCorrupt, err.Error())
}

// layerContent is a file in an archive.
type layerContent struct{ io.Reader }

func (c layerContent) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	if err == io.EOF {
		return n, io.EOF
	}
	return n, readError(err)
}
