package skills

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/drover-fleet/drover/internal/text/lazy"
)

type frontMatter struct {
	Name        string `yaml:"name"`
	Description string `yaml:"description"`
	Tags        names  `yaml:"tags"`
	Platforms   names  `yaml:"platforms"`
	Variables   names  `yaml:"required_environment_variables"`
	Metadata    struct {
		Hermes struct {
			Tags        names `yaml:"tags"`
			Related     names `yaml:"related_skills"`
			Requires    names `yaml:"requires_toolsets"`
			FallbackFor names `yaml:"fallback_for_toolsets"`
		} `yaml:"hermes"`
	} `yaml:"metadata"`
}

// names is a list, which may be written with commas, or as entries that have a name.
type names []string

func (n *names) UnmarshalYAML(node *yaml.Node) error {
	switch node.Kind {
	case yaml.SequenceNode:
		for _, item := range node.Content {
			if err := n.UnmarshalYAML(item); err != nil {
				return err
			}
		}
	case yaml.MappingNode:
		var entry struct {
			Name     string `yaml:"name"`
			Optional bool   `yaml:"optional"`
		}
		if err := node.Decode(&entry); err != nil || entry.Optional {
			return err
		}
		n.add(entry.Name)
	default:
		n.add(node.Value)
	}
	return nil
}

func (n *names) add(list string) {
	for name := range strings.SplitSeq(list, ",") {
		name = strings.TrimSpace(name)
		if name != "" {
			*n = append(*n, name)
		}
	}
}

func (n names) lower() (lowered []string) {
	for _, name := range n {
		lowered = append(lowered, strings.ToLower(name))
	}
	return lowered
}

var variablePattern = lazy.Regexp(`^[A-Za-z_]\w*$`)

// parse returns what the front matter of MainFile says, and the text after it.
func parse(text string) (info Info, body string, err error) {
	if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		return info, "", errors.New(MainFile + " is not text: save it as UTF-8")
	}
	lines := strings.SplitAfter(text, "\n")
	isFence := func(line string) bool { return strings.TrimRight(line, " \t\r\n\u00A0") == "---" }
	open := slices.IndexFunc(lines, func(line string) bool { return strings.TrimSpace(line) != "" })
	length := slices.IndexFunc(lines[open+1:], isFence)
	if open < 0 || strings.TrimSpace(lines[open]) != "---" || length < 0 {
		return info, "", errors.New(MainFile + " must start with a name and a description between two lines of ---")
	}
	end := open + 1 + length
	// The blank lines keep the parser's line numbers those of the file.
	front, err := decode(slices.Concat(slices.Repeat([]string{"\n"}, open+1), lines[open+1:end]))
	if err != nil {
		return info, "", fmt.Errorf("the front matter of %s: %s", MainFile, strings.Join(strings.Fields(strings.TrimPrefix(err.Error(), "yaml: ")), " "))
	}
	for _, name := range front.Variables {
		if !variablePattern().MatchString(name) {
			return info, "", fmt.Errorf("required_environment_variables has %.80q, which is no variable's name", name)
		}
	}
	hermes := front.Metadata.Hermes
	return Info{
		Name: strings.ToLower(strings.TrimSpace(front.Name)), Description: strings.Join(strings.Fields(front.Description), " "),
		Tags: slices.Concat(hermes.Tags, front.Tags), Related: hermes.Related, Variables: front.Variables,
		Platforms: front.Platforms.lower(), Requires: hermes.Requires.lower(), FallbackFor: hermes.FallbackFor.lower(),
	}, strings.TrimSpace(strings.Join(lines[end+1:], "")), nil
}

// decode tolerates keys in another letter case, no-break spaces, and a description that is not quoted
// although it holds a colon or a #.
func decode(lines []string) (front frontMatter, err error) {
	for i, line := range lines {
		line = strings.ReplaceAll(line, "\u00A0", " ")
		if key, value, ok := strings.Cut(line, ":"); ok && variablePattern().MatchString(key) {
			line = strings.ToLower(key) + ":" + value
		}
		lines[i] = line
	}
	keepHashes(lines)
	err = yaml.Unmarshal([]byte(strings.Join(lines, "")), &front)
	if err == nil {
		return front, nil
	}
	for i, line := range lines {
		if value, ok := strings.CutPrefix(line, "description:"); ok {
			lines[i] = "description: " + strconv.Quote(strings.TrimSpace(value)) + "\n"
		}
	}
	front = (frontMatter{})
	if yaml.Unmarshal([]byte(strings.Join(lines, "")), &front) == nil {
		return front, nil
	}
	return front, err
}

// keepHashes quotes a bare description in which YAML would take " #ops" for the start of a comment.
func keepHashes(lines []string) {
	first := slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, "description:") })
	if first < 0 {
		return
	}
	end := first + 1
	for end < len(lines) && strings.IndexAny(lines[end], " \t\r\n") == 0 {
		end++
	}
	var words []string
	for line := range strings.Lines(strings.TrimPrefix(strings.Join(lines[first:end], ""), "description:")) {
		if fields := strings.Fields(line); len(fields) > 0 && fields[0] != "#" {
			words = append(words, fields...)
		}
	}
	if text := strings.Join(words, " "); strings.Contains(text, "#") && strings.IndexAny(text, `"'|>&`) != 0 {
		copy(lines[first:end], slices.Repeat([]string{"\n"}, end-first))
		lines[first] = "description: " + strconv.Quote(text) + "\n"
	}
}
