package checkpoint

import (
	"archive/tar"
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/drover-fleet/drover/backends"
	"github.com/drover-fleet/drover/internal/text/lazy"
)

// remote is a tree that only the sandbox's shell can reach. It needs find, stat, xargs
// and tar, as GNU, busybox or BSD has them.
type remote struct {
	shell *backends.Shell
	dir   string
	// skip holds the paths of folders that are mounted from elsewhere.
	skip []string
	// scratch is a folder of the sandbox that no checkpoint holds.
	scratch string
}

const (
	// scanScript takes the scratch folder, and then find's arguments that pass over the
	// skipped folders. Its first record is a file that it has just touched, which tells
	// the time. A record ends with two slashes, which no path holds.
	scanScript = `clock=$1/clock; shift
if stat -c %i / >/dev/null 2>&1; then how=-c format='%f %s %i %Z %z|%n//'; else how=-f format='%Xp %z %i %c %.9Fc|%N//'; fi
command -v find >/dev/null || { echo 'the sandbox has no find' >&2; exit 127; }
touch "$clock" && stat "$how" "$format" "$clock" || exit 127
find . -xdev "$@" -exec stat "$how" "$format" {} +`
	recordEnd = "//\n"

	// readScript takes xargs's arguments. The variables keep GNU's tar from reading
	// backslashes as escapes, and macOS's from adding files of its own.
	readScript = `command -v tar >/dev/null && command -v xargs >/dev/null || { echo 'the sandbox has no tar or no xargs' >&2; exit 127; }
TAR_OPTIONS=--no-unquote COPYFILE_DISABLE=1 xargs -0 "$@" tar -cf -; exit 0`
	existsScript = `xargs -0 sh -c 'for f; do [ ! -e "$f" ] && [ ! -L "$f" ] || printf "%s\000" "$f"; done' sh`

	// chunkBytes is the most that one call sends to the sandbox, since a call's input is held in memory.
	chunkBytes = 8 << 20
)

// run runs a script in the tree's folder. Its failure is an error only with one of the shell's own exit codes.
func (r remote) run(ctx context.Context, h backends.Helper) (backends.HelperResult, error) {
	h.Script = `cd "$1" || exit 126; shift` + "\n" + h.Script
	h.Args = append([]string{r.dir}, h.Args...)
	result, err := r.shell.RunHelper(ctx, h)
	if err == nil && result.ExitCode >= 126 {
		err = scriptError(result)
	}
	return result, err
}

// must is run for a script that has to succeed.
func (r remote) must(ctx context.Context, h backends.Helper) error {
	result, err := r.run(ctx, h)
	if err == nil && result.ExitCode != 0 {
		return scriptError(result)
	}
	return err
}

func scriptError(result backends.HelperResult) error {
	return fmt.Errorf("%.300s (exit status %d)", result.Stderr, result.ExitCode)
}

// stream is run for a script whose output is read as it comes.
func (r remote) stream(ctx context.Context, h backends.Helper, read func(io.Reader) error) (result backends.HelperResult, err error) {
	output, pipe := io.Pipe()
	h.Stdout = pipe
	var running sync.WaitGroup
	running.Go(func() {
		result, err = r.run(ctx, h)
		pipe.CloseWithError(err)
	})
	readErr := read(output)
	output.CloseWithError(readErr)
	running.Wait()
	return result, cmp.Or(err, readErr)
}

var globEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`)

func (r remote) scan(ctx context.Context) (found listing, err error) {
	args := []string{r.scratch}
	for _, skipped := range r.skip {
		args = append(args, "-path", globEscaper.Replace("./"+skipped), "-prune", "-o")
	}
	result, err := r.stream(ctx, backends.Helper{Script: scanScript, Args: args}, found.parse)
	// find also fails for a file that goes away while it looks, which is no trouble.
	if strings.Contains(result.Stderr, "Permission denied") {
		found.unreadable = append(found.unreadable, "a folder that cannot be read")
	}
	if err == nil && found.rootInode == 0 {
		err = fmt.Errorf("list the files: %w", scriptError(result))
	}
	return found, err
}

var fraction = lazy.Regexp(`\.(\d{9})`)

// parse reads the output of scanScript.
func (l *listing) parse(output io.Reader) error {
	records := bufio.NewScanner(output)
	records.Split(func(data []byte, _ bool) (int, []byte, error) {
		if end := bytes.Index(data, []byte(recordEnd)); end >= 0 {
			return end + len(recordEnd), data[:end], nil
		}
		return 0, nil, nil
	})
	for count := 0; records.Scan(); count++ {
		facts, name, _ := strings.Cut(records.Text(), "|")
		var (
			mode        uint32
			size, ctime int64
			inode       uint64
		)
		if _, err := fmt.Sscanf(facts, "%x %d %d %d", &mode, &size, &inode, &ctime); err != nil || size < 0 || count > 2*MaxEntries {
			return fmt.Errorf("the sandbox listed a file as %.200q", records.Text())
		}
		ctime *= int64(time.Second)
		if match := fraction().FindStringSubmatch(facts); match != nil {
			nanoseconds, _ := strconv.ParseInt(match[1], 10, 64)
			ctime += nanoseconds
		}
		switch relative := strings.TrimPrefix(name, "./"); {
		case count == 0:
			l.began = time.Unix(0, ctime)
		case name == ".":
			l.rootInode = inode
		case !isInside(relative):
			return fmt.Errorf("the sandbox listed the path %.200q, which is outside its folder", name)
		default:
			if err := l.add(strings.Clone(relative), mode, size, ctime, inode); err != nil {
				return err
			}
		}
	}
	return records.Err()
}

// pathList is the input of xargs. The dot keeps a name from being read as an option.
func pathList(paths []string) (list []byte) {
	for _, path := range paths {
		list = append(append(append(list, "./"...), path...), 0)
	}
	return list
}

func (r remote) read(ctx context.Context, wanted []scanned, each visit) (unreadable []string, err error) {
	missing := map[string]bool{}
	for _, file := range wanted {
		missing[file.path] = true
	}
	take := func(output io.Reader) error { return readArchives(output, missing, each) }
	// tar gives the content of a file only under the first of its names. So those that
	// are still missing are asked for again, each by itself.
	for _, args := range [][]string{nil, {"-n", "1"}} {
		if _, err := r.stream(ctx, backends.Helper{Script: readScript, Args: args, Stdin: pathList(slices.Sorted(maps.Keys(missing)))}, take); err != nil {
			return nil, err
		}
		if len(missing) == 0 {
			return nil, nil
		}
	}
	_, err = r.stream(ctx, backends.Helper{Script: existsScript, Stdin: pathList(slices.Sorted(maps.Keys(missing)))}, func(output io.Reader) error {
		list, err := io.ReadAll(io.LimitReader(output, chunkBytes))
		for name := range strings.SplitSeq(string(list), "\x00") {
			if name := strings.TrimPrefix(name, "./"); missing[name] {
				unreadable = append(unreadable, name)
			}
		}
		return err
	})
	return unreadable, err
}

// readArchives reads tar archives that follow each other, and takes what it passes on out of missing.
func readArchives(output io.Reader, missing map[string]bool, each visit) error {
	const blockSize = 512
	blocks, others := bufio.NewReaderSize(output, 64<<10), 0
	for {
		block, err := blocks.Peek(blockSize)
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case len(bytes.Trim(block, "\x00")) == 0:
			_, _ = blocks.Discard(blockSize) // It has been read already.
			continue
		}
		for entries := tar.NewReader(blocks); ; {
			h, err := entries.Next()
			if errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				return fmt.Errorf("read the sandbox's archive: %w", err)
			}
			h.Name = strings.TrimPrefix(h.Name, "./")
			e, known := entryOf(h)
			if !known || e.Mode.IsDir() || !missing[e.Path] {
				// These are hard links, or a folder that has taken a file's place.
				others++
				if others > MaxEntries || h.Size > chunkBytes {
					return errors.New("the sandbox sends files that were not asked for")
				}
				continue
			}
			delete(missing, e.Path)
			if err := each(e, entries); err != nil {
				return err
			}
		}
	}
}

// write sends whole archives, since busybox's tar reads until its input ends.
func (r remote) write(ctx context.Context) (each visit, finish func(error) error) {
	var chunk bytes.Buffer
	batch := archive{tar.NewWriter(&chunk)}
	flush := func() error {
		if chunk.Len() == 0 {
			return nil
		}
		if err := batch.Close(); err != nil {
			return err
		}
		defer chunk.Reset()
		batch = archive{tar.NewWriter(&chunk)}
		return r.must(ctx, backends.Helper{Script: "tar -xpof - && cat >/dev/null", Stdin: chunk.Bytes()})
	}
	each = func(e Entry, content io.Reader) error {
		if slices.ContainsFunc(r.skip, func(skipped string) bool { return strings.HasPrefix(e.Path+"/", skipped+"/") }) {
			return nil
		}
		if e.Size > chunkBytes {
			return r.writeLarge(ctx, e, content)
		}
		if int64(chunk.Len())+e.Size > chunkBytes {
			if err := flush(); err != nil {
				return err
			}
		}
		e.Path = "./" + e.Path
		return batch.add(e, content)
	}
	return each, func(cause error) error {
		if cause != nil {
			return cause
		}
		return flush()
	}
}

func (r remote) writeLarge(ctx context.Context, e Entry, content io.Reader) error {
	file, part := "./"+e.Path, make([]byte, chunkBytes)
	script := `mkdir -p "${1%/*}" && rm -f "$1" && cat >"$1"`
	for left := e.Size; left > 0; left -= chunkBytes {
		part = part[:min(left, chunkBytes)]
		if _, err := io.ReadFull(content, part); err != nil {
			return err
		}
		if err := r.must(ctx, backends.Helper{Script: script, Args: []string{file}, Stdin: part}); err != nil {
			return err
		}
		script = `cat >>"$1"`
	}
	mode, modified := strconv.FormatUint(uint64(permissions(e.Mode)), 8), e.ModTime.UTC().Format("200601021504.05")
	return r.must(ctx, backends.Helper{Script: `TZ=UTC touch -t "$3" "$1" && chmod "$2" "$1"`, Args: []string{file, mode, modified}})
}

// clear removes only what a scan has listed, one entry at a time, so that it never
// reaches into a folder that is mounted from elsewhere.
func (r remote) clear(ctx context.Context, entries []scanned) error {
	var files, dirs []string
	for _, e := range entries {
		if e.mode.IsDir() {
			dirs = append(dirs, e.path)
		} else {
			files = append(files, e.path)
		}
	}
	slices.Sort(dirs)
	insideOut := slices.Clone(dirs)
	slices.Reverse(insideOut)
	for _, step := range []struct {
		command string
		paths   []string
	}{{"chmod u+rwx", dirs}, {"rm -f", files}, {"rmdir", insideOut}} {
		if len(step.paths) == 0 {
			continue
		}
		if _, err := r.run(ctx, backends.Helper{Script: "xargs -0 " + step.command, Stdin: pathList(step.paths)}); err != nil {
			return err
		}
	}
	return nil
}

// moveInto moves the entries of the top level into a new folder, but for those that hold a skipped one.
func (r remote) moveInto(ctx context.Context, name string, entries []scanned) error {
	var top []string
	for _, e := range entries {
		holdsSkipped := slices.ContainsFunc(r.skip, func(skipped string) bool { return strings.HasPrefix(skipped, e.path+"/") })
		if !strings.Contains(e.path, "/") && !holdsSkipped {
			top = append(top, e.path)
		}
	}
	if len(top) == 0 {
		return nil
	}
	const script = `mkdir "./$1" && xargs -0 sh -c 'exec mv "$@" "$0"' "./$1"`
	return r.must(ctx, backends.Helper{Script: script, Args: []string{name}, Stdin: pathList(top)})
}
