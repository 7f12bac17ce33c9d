// Package skills keeps instructions that an agent loads when it needs them.
//
// A skill is a SKILL.md with the files beside it. It belongs to a profile and is
// stored in Redis. Its files are copied into the sandbox of a run that loads it.
package skills

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/drover-fleet/drover/internal/text/lazy"
)

// MainFile holds a skill's name, description and instructions.
const MainFile = "SKILL.md"

const (
	maxName        = 64
	maxDescription = 1024
	maxMainFile    = 100_000
	maxFileBytes   = 1 << 20
	maxFiles       = 500
	maxSkillBytes  = 10 << 20
)

// These errors are the caller's to fix.
var (
	ErrInvalid  = errors.New("invalid skill")
	ErrNotFound = errors.New("no such skill")
)

// Skill is a folder of files.
type Skill struct {
	// Category may be empty. It has slashes if it is nested.
	Category string
	// Files are by their path in the folder, with slashes. One is MainFile.
	Files map[string]File
}

// File is one of a skill's files.
type File struct {
	Content    []byte
	Executable bool
}

// Info describes a skill. Most of it comes from the front matter of MainFile.
type Info struct {
	Name        string   `json:"name"`
	Description string   `json:"description"`
	Category    string   `json:"category"`
	Tags        []string `json:"tags,omitempty"`
	Related     []string `json:"related_skills,omitempty"`
	// Variables are those of the environment that it needs.
	Variables []string `json:"required_environment_variables,omitempty"`
	// It is listed to a run on one of Platforms, that has all the toolsets of
	// Requires and none of FallbackFor.
	Platforms   []string `json:"platforms,omitempty"`
	Requires    []string `json:"requires_toolsets,omitempty"`
	FallbackFor []string `json:"fallback_for_toolsets,omitempty"`
	Bytes       int      `json:"bytes"`
}

var namePattern = lazy.Regexp(`^[a-z0-9][a-z0-9._-]*$`)

// canonical returns a name as it is stored, also from category/name.
func canonical(name string) string {
	return strings.ToLower(strings.TrimSpace(name[strings.LastIndex(name, "/")+1:]))
}

// Info reads and checks the skill. Its error is an ErrInvalid.
func (s Skill) Info() (Info, error) {
	info, _, err := parse(s.main())
	info.Category = s.Category
	for _, file := range s.Files {
		info.Bytes += len(file.Content)
	}
	if err == nil {
		err = s.validate(info)
	}
	if err != nil {
		return info, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return info, nil
}

func (s Skill) main() string { return string(s.Files[MainFile].Content) }

// Paths lists the files beside MainFile, in order.
func (s Skill) Paths() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.Files)), func(name string) bool { return name == MainFile })
}

func (s Skill) validate(info Info) error {
	switch {
	case len(info.Name) > maxName || !namePattern().MatchString(info.Name):
		return fmt.Errorf("its name is %.80q: use 1 to %d letters, digits, dots, dashes and underscores", info.Name, maxName)
	case info.Description == "" || utf8.RuneCountInString(info.Description) > maxDescription:
		return fmt.Errorf("its front matter needs a description of 1 to %d characters", maxDescription)
	case s.Category != "" && (len(s.Category) > 2*maxName || !isPath(s.Category)):
		return fmt.Errorf("%.80q is no category: use a short name, such as devops", s.Category)
	case utf8.RuneCountInString(s.main()) > maxMainFile:
		return fmt.Errorf("%s is over %d characters: move some of it to references/", MainFile, maxMainFile)
	case len(s.Files) > maxFiles || info.Bytes > maxSkillBytes:
		return errTooLarge
	}
	for name, file := range s.Files {
		if err := checkFile(name, file); err != nil {
			return err
		}
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			if _, taken := s.Files[dir]; taken {
				return fmt.Errorf("%s would be both a file and a folder", dir)
			}
		}
	}
	return nil
}

func checkFile(name string, file File) error {
	switch {
	case !isPath(name):
		return fmt.Errorf("%.200q is not a path inside the skill", name)
	case len(file.Content) > maxFileBytes:
		return fmt.Errorf("%s is over %d MB: put large files in the sandbox's image", name, maxFileBytes>>20)
	}
	return nil
}

var errTooLarge = fmt.Errorf("it has over %d files or %d MB: put large ones in the sandbox's image", maxFiles, maxSkillBytes>>20)

func isPath(name string) bool {
	const longest = 255
	return fs.ValidPath(name) && name != "." && len(name) <= longest && !strings.ContainsFunc(name, unicode.IsControl)
}
