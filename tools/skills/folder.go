package skills

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/text/textfile"
)

// Folder is where a skill lies on this machine.
type Folder struct{ Path, Category string }

// Find returns dir if it is a skill, and else the skills below it, also those inside
// another. The folders in between are their category.
func Find(dir string) ([]Folder, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	if isSkill(entries) {
		return []Folder{{Path: dir}}, nil
	}
	return find(dir, nil, map[string]bool{}), nil
}

func isSkill(entries []fs.DirEntry) bool {
	return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return strings.EqualFold(entry.Name(), MainFile) })
}

// find visits each folder once, however many links lead to it.
func find(dir string, trail []string, visited map[string]bool) (found []Folder) {
	resolved, err := filepath.EvalSymlinks(dir)
	if err != nil || visited[resolved] {
		return nil
	}
	visited[resolved] = true
	entries, err := os.ReadDir(dir)
	// A folder that cannot be read may be a skill, and reading it gives the reason.
	if err != nil || isSkill(entries) {
		found = []Folder{{Path: dir, Category: strings.Join(trail[:max(0, len(trail)-1)], "/")}}
	}
	// A SKILL.md among a skill's own files is an example, and no skill.
	ownFolders := []string{"references", "templates", "assets", "scripts"}
	for _, entry := range entries {
		name, below := entry.Name(), filepath.Join(dir, entry.Name())
		if info, err := os.Stat(below); err != nil || !info.IsDir() || isIgnored(name) || slices.Contains(ownFolders, name) && isSkill(entries) {
			continue
		}
		found = append(found, find(below, append(slices.Clip(trail), name), visited)...)
	}
	return found
}

func isIgnored(name string) bool {
	return strings.HasPrefix(name, ".") || slices.Contains([]string{"__pycache__", "__MACOSX", "node_modules", "venv", "site-packages"}, name)
}

// Read returns the checked skill. It leaves out hidden files and caches, and
// refuses a link that leads out of the folder.
func (f Folder) Read() (Skill, error) {
	skill, err := f.read(func(_ string, cause error) error { return fmt.Errorf("%w: %w", ErrInvalid, cause) })
	if err == nil {
		_, err = skill.Info()
	}
	if err != nil {
		return skill, fmt.Errorf("%s: %w", f.Path, err)
	}
	return skill, nil
}

// read gives unfit each file that the skill cannot hold, and goes on without it unless that returns an error.
func (f Folder) read(unfit func(name string, cause error) error) (Skill, error) {
	skill := Skill{Category: f.Category, Files: map[string]File{}}
	root, err := os.OpenRoot(f.Path)
	if err != nil {
		return skill, err
	}
	defer root.Close()
	var names []string
	err = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return unfit(name, err)
		case name != "." && isIgnored(entry.Name()) && entry.IsDir():
			return fs.SkipDir
		case strings.EqualFold(name, MainFile):
			// It comes first, so that it is never what has no room.
			names = slices.Insert(names, 0, name)
		case !entry.IsDir() && !isIgnored(entry.Name()):
			names = append(names, name)
		}
		return nil
	})
	total := 0
	for i := 0; i < len(names) && err == nil; i++ {
		name := names[i]
		file, cause := readFile(root, name)
		if strings.EqualFold(name, MainFile) && len(file.Content) <= maxFileBytes {
			name, file = MainFile, File{Content: []byte(textfile.Clean(file.Content))}
		}
		cause = cmp.Or(cause, checkFile(name, file))
		if cause == nil && (total+len(file.Content) > maxSkillBytes || len(skill.Files) == maxFiles) {
			cause = errTooLarge
		}
		if cause != nil {
			err = unfit(name, cause)
			continue
		}
		skill.Files[name], total = file, total+len(file.Content)
	}
	return skill, err
}

// linkError is about a symbolic link that a skill cannot hold.
type linkError struct{ name, target string }

func (e linkError) Error() string {
	return fmt.Sprintf("%s is a symbolic link to %s, and a skill takes only relative links to files in its own folder: put a copy in the link's place", e.name, e.target)
}

func readFile(root *os.Root, name string) (File, error) {
	info, err := root.Stat(name)
	if err == nil && !info.Mode().IsRegular() {
		err = errors.New(name + " is not a plain file")
	}
	if err != nil {
		if target, notLink := root.Readlink(name); notLink == nil {
			return File{}, linkError{name, target}
		}
		return File{}, fmt.Errorf("%w: put a copy in its place", err)
	}
	file, err := root.Open(name)
	if err != nil {
		return File{}, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	return newFile(content, info.Mode()&0o100 != 0), err
}

// newFile makes a script fit to run, however it was saved.
func newFile(content []byte, executable bool) File {
	if script := bytes.TrimPrefix(content, []byte(textfile.BOM)); bytes.HasPrefix(script, []byte("#!")) && len(content) <= maxFileBytes {
		if line, _, _ := bytes.Cut(script, []byte("\n")); bytes.HasSuffix(line, []byte("\r")) {
			script = bytes.ReplaceAll(script, []byte("\r\n"), []byte("\n"))
		}
		return File{Content: script, Executable: true}
	}
	return File{Content: content, Executable: executable}
}
