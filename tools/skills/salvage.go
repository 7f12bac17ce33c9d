package skills

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/drover-fleet/drover/internal/text/clip"
	"github.com/drover-fleet/drover/internal/text/lazy"
)

// restFile takes what does not fit in MainFile.
const restFile = "references/skill-continued.md"

// Salvage is Read for a skill of another agent, whose limits are wider. It keeps what fits, and says what it changed.
//
// Plumbing: the import from Hermes calls it.
func (f Folder) Salvage() (skill Skill, changes []string, err error) {
	const listed = 5
	var leftOut []string
	skill, err = f.read(func(name string, cause error) error {
		_, isLink := errors.AsType[linkError](cause)
		switch {
		case isLink && name == MainFile:
			return fmt.Errorf("%w: %w", ErrInvalid, cause)
		case isLink && len(changes) < listed:
			changes = append(changes, "it lacks a file, since "+cause.Error()+", and run 'drover skills add'")
		default:
			leftOut = append(leftOut, name)
		}
		return nil
	})
	if err != nil {
		return skill, nil, fmt.Errorf("%s: %w", f.Path, err)
	}
	if n := len(leftOut); n > 0 {
		changes = append(changes, fmt.Sprintf("it lacks %d of its files (%s), since a skill holds up to %d plain files of %d MB, and %d MB in all",
			n, strings.Join(leftOut[:min(n, listed)], ", "), maxFiles, maxFileBytes>>20, maxSkillBytes>>20))
	}
	if len(skill.Category) > 2*maxName {
		skill.Category, _, _ = strings.Cut(clip.Bytes(skill.Category, 2*maxName, ""), "/")
	}
	changes = slices.Concat(changes, skill.mendFrontMatter(filepath.Base(f.Path)), skill.shortenMain())
	if _, err := skill.Info(); err != nil {
		return skill, nil, fmt.Errorf("%s: %w", f.Path, err)
	}
	return skill, changes, nil
}

var notInName = lazy.Regexp(`[^a-z0-9._-]+`)

// mendFrontMatter takes a missing name from the folder, and a missing description from the text, as Hermes does.
func (s Skill) mendFrontMatter(folder string) (changes []string) {
	info, body, err := parse(s.main())
	if err != nil {
		return nil
	}
	name := clip.Bytes(strings.Trim(notInName().ReplaceAllString(strings.ToLower(cmp.Or(info.Name, folder)), "-"), "._-"), maxName, "")
	if len(info.Name) > maxName || !namePattern().MatchString(info.Name) {
		s.setInFrontMatter("name", name)
		changes = append(changes, fmt.Sprintf("its name was %.80q", info.Name))
	}
	description := info.Description
	for line := range strings.Lines(body) {
		if description == "" && !strings.HasPrefix(line, "#") {
			description = strings.TrimSpace(line)
		}
	}
	if short := clip.Chars(cmp.Or(description, name), maxDescription, ""); short != info.Description {
		s.setInFrontMatter("description", short)
		changes = append(changes, fmt.Sprintf("it has a new description, since one must have 1 to %d characters", maxDescription))
	}
	return changes
}

// setInFrontMatter replaces a key and the lines of its value. The front matter must be one that parse takes.
func (s Skill) setInFrontMatter(key, value string) {
	var kept []string
	fences, inOld := 0, false
	for line := range strings.Lines(s.main()) {
		isFence := strings.TrimSpace(line) == "---" && (fences == 0 || line[0] == '-')
		inOld = fences == 1 && (strings.HasPrefix(strings.ToLower(line), key+":") || inOld && strings.IndexAny(line, " \t\r\n") == 0)
		if !inOld {
			kept = append(kept, line)
		}
		if isFence && fences == 0 {
			kept = append(kept, key+": "+strconv.Quote(value)+"\n")
		}
		if isFence {
			fences++
		}
	}
	s.Files[MainFile] = File{Content: []byte(strings.Join(kept, ""))}
}

// shortenMain moves the end of a long MainFile to a file that it points to.
func (s Skill) shortenMain() (changes []string) {
	const pointer = "\n[The instructions go on in " + restFile + ". Read that too.]\n"
	text := s.main()
	if _, taken := s.Files[restFile]; taken || utf8.RuneCountInString(text) <= maxMainFile {
		return nil
	}
	start := clip.Chars(text, maxMainFile-len(pointer), "")
	if end := strings.LastIndexByte(start, '\n'); end > len(start)/2 {
		start = start[:end+1]
	}
	s.Files[MainFile], s.Files[restFile] = File{Content: []byte(start + pointer)}, File{Content: []byte(text[len(start):])}
	return []string{fmt.Sprintf("%s is over %d characters, so its end is in %s", MainFile, maxMainFile, restFile)}
}
