package dataset

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/text/lazy"
	"github.com/drover-fleet/drover/internal/text/template"
	"github.com/drover-fleet/drover/internal/text/textfile"
	"github.com/drover-fleet/drover/queue"
)

const maxCopyBytes = 256 << 20

var (
	dataURI      = lazy.Regexp(`^data:[\w.+-]+/[\w.+-]+(?:;[\w=-]+)*;base64,`)
	remoteFile   = lazy.Regexp(`^(?:https?|s3|gs|az|file)://\S+$`)
	otherSandbox = lazy.Regexp(`^[\w-]+:`)
	otherShebang = lazy.Regexp(`^#!.*\b(?:python|node|perl|ruby)`)
)

// isInspects reports whether the row may be one of Inspect's samples. A file of drover's own rows
// has always been able to hold an address or a folder's name as its text, and still can.
func (f *fieldReader) isInspects() bool { return f.written["input"] != nil }

// files reads a field that gives each path its text, or the name of a file beside the dataset.
func (f *fieldReader) files(name string) (files []queue.File) {
	f.unquote(name)
	var contents map[string]*string
	if f.record[name] != nil && json.Unmarshal(f.record[name], &contents) != nil {
		f.fail(`%s must give each path its text, as {"notes.txt": "…"}`, name)
	}
	for _, to := range slices.Sorted(maps.Keys(contents)) {
		// Parquet gives each row the paths of all the others, as null.
		if contents[to] == nil {
			continue
		}
		found, err := f.file(to, *contents[to])
		if err != nil {
			f.fail("%s, %.80q: %w", name, to, err)
		}
		files = append(files, found...)
	}
	for _, file := range files {
		if strings.TrimSpace(file.Path) == "" || strings.HasSuffix(file.Path, "/") || strings.ContainsRune(file.Path, 0) {
			f.fail("%s has the path %.80q: name a file", name, file.Path)
		}
	}
	return files
}

func (f *fieldReader) file(to, value string) ([]queue.File, error) {
	inspects := f.isInspects()
	if inspects {
		to = strings.TrimPrefix(to, "default:")
	}
	info := f.beside(value)
	switch {
	case inspects && otherSandbox().MatchString(to):
		return nil, errors.New("it is for another sandbox, and a row has only one: drop the prefix")
	case inspects && dataURI().MatchString(value):
		content, err := base64.StdEncoding.DecodeString(dataURI().ReplaceAllString(value, ""))
		return []queue.File{{Path: to, Content: content}}, err
	case inspects && remoteFile().MatchString(value):
		return nil, errors.New("drover downloads no files: save it beside the dataset, and give its name")
	case info != nil && (inspects || to == value || !info.IsDir() && filepath.IsLocal(value)):
		return f.copy(to, value)
	case path.Ext(value) != "" && path.Base(value) == path.Base(to):
		if inspects {
			return nil, fmt.Errorf("there is no file %.200s: put it there", filepath.Join(f.dir, value))
		}
		f.note(fmt.Sprintf("there is no %.80s beside the dataset, so that file holds only its own name", value))
	}
	return []queue.File{{Path: to, Content: []byte(value)}}, nil
}

// beside returns nil unless a text names something from the dataset's folder.
func (f *fieldReader) beside(name string) fs.FileInfo {
	if strings.Trim(name, "./ ") == "" {
		return nil
	}
	if !filepath.IsAbs(name) {
		name = filepath.Join(f.dir, name)
	}
	info, _ := os.Stat(name) // A text that is a file's content names nothing.
	return info
}

// copy reads a file or a folder. A dataset is a stranger's, so it gets nothing from outside its own folder.
func (f *fieldReader) copy(to, from string) (files []queue.File, err error) {
	root, err := os.OpenRoot(f.dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	from = path.Clean(from)
	var size int64
	err = fs.WalkDir(root.FS(), from, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := root.Stat(name)
		if err != nil {
			return err
		}
		size += info.Size()
		if !info.Mode().IsRegular() || size > maxCopyBytes {
			return fmt.Errorf("%s is not a plain file, or brings them over %d MB", name, maxCopyBytes>>20)
		}
		content, err := root.ReadFile(name)
		files = append(files, queue.File{Path: path.Join(to, strings.TrimPrefix(name, from)), Content: content, Executable: info.Mode()&0o100 != 0})
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("%.200s cannot be copied (%w): keep plain files inside the dataset's folder", from, err)
	}
	return files, nil
}

// setup returns the row's command. In Inspect's samples that may be the name of a script beside the dataset.
func (f *fieldReader) setup(sent []queue.File) string {
	command := f.text("setup")
	isSent := slices.ContainsFunc(sent, func(file queue.File) bool { return path.Clean(file.Path) == path.Clean(command) })
	if !f.isInspects() || isSent {
		return command
	}
	if info := f.beside(command); info != nil && !info.IsDir() {
		script, err := f.copy("setup", command)
		if err != nil {
			f.fail("setup: %w", err)
			return ""
		}
		command = textfile.Clean(script[0].Content)
	}
	if otherShebang().MatchString(command) {
		f.fail("setup is not a shell script: put it in files, and give the command that runs it")
	}
	return command
}

// sandbox refuses one of Inspect's that brings its own image or services.
func (f *fieldReader) sandbox() {
	if !f.isInspects() || f.take("sandbox") == "" {
		return
	}
	switch kind := template.Text(f.record["sandbox"]); kind {
	case "local":
	case "docker":
		f.note("the rows ask for a Docker sandbox, which is the batch's to choose: see --backend and --image")
	default:
		f.fail("Inspect's sandbox %.80s is not supported: build its image, and give the row that as image in place of sandbox", kind)
	}
}
