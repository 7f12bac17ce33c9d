package config

import (
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/text/lazy"
	"github.com/drover-fleet/drover/internal/text/suggest"
)

// A variable is a value from the environment or from .env.
type variable struct {
	text   string
	origin Origin
	where  string
	refs   []string
}

// lookup returns a variable from the environment, or else from .env.
func (s *sources) lookup(name string) variable {
	if text := os.Getenv(name); strings.TrimSpace(text) != "" {
		return variable{text: text, origin: FromEnvironment, where: name}
	}
	return s.dotenv[strings.ToUpper(name)]
}

var reference = lazy.Regexp(`\$?\$\{([A-Za-z_]\w*)(:-[^}]*)?\}`)

// expand replaces ${VAR} and ${VAR:-fallback}; $${VAR} is the text ${VAR}. It
// adds the variables that it used to refs.
func (s *sources) expand(text, where string, refs *[]string) string {
	return reference().ReplaceAllStringFunc(text, func(match string) string {
		if strings.HasPrefix(match, "$$") {
			return match[1:]
		}
		parts := reference().FindStringSubmatch(match)
		name, found := parts[1], s.lookup(parts[1])
		s.referenced = append(s.referenced, name)
		for _, used := range append([]string{name}, found.refs...) {
			if !slices.Contains(*refs, used) {
				*refs = append(*refs, used)
			}
		}
		if found.text != "" {
			return found.text
		}
		if parts[2] == "" {
			s.warnf("%s: ${%s} is not set, so it counts as empty", where, name)
		}
		return strings.TrimPrefix(parts[2], ":-")
	})
}

// readVariables adds the layers of the environment and .env. It comes after
// the files, which name the entries that variables then refer to.
func (s *sources) readVariables() error {
	present := s.presentVariables()
	settings := s.root.settings(func(section place) []string { return s.namesWithVariables(section, present) })
	if err := s.readEnvironment(settings); err != nil {
		return err
	}
	var known []string
	for _, p := range settings {
		for _, name := range p.variables() {
			known = append(known, name)
			v := s.dotenv[name]
			s.assign(assignment{place: p, origin: FromDotenv, where: v.where, text: v.text, refs: v.refs})
		}
	}
	s.warnOfUnknown(present, known)
	return nil
}

// presentVariables lists the names that have a value, here or in .env.
func (s *sources) presentVariables() []string {
	names := slices.Collect(maps.Keys(s.dotenv))
	for _, pair := range s.environ {
		if name, text, _ := strings.Cut(pair, "="); strings.TrimSpace(text) != "" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// namesWithVariables lists a section's entries, with those that only
// variables give, such as "local" for DROVER_PROVIDERS_LOCAL_BASE_URL.
func (s *sources) namesWithVariables(section place, present []string) []string {
	names := s.names(section)
	template := section.below(section.entry, anyName)
	for _, variable := range present {
		rest, ok := strings.CutPrefix(variable, section.stem+"_")
		if !ok {
			continue
		}
		// A variable may fit two keys, if one key ends with the other. The longer key wins, which
		// leaves the shorter entry name.
		var fits []string
		for _, p := range template.settings(placeholder) {
			if word, ok := strings.CutSuffix(rest, strings.TrimPrefix(p.stem, template.stem)); ok && entryName().MatchString(strings.ToLower(word)) {
				fits = append(fits, word)
			}
		}
		if fits != nil && !slices.ContainsFunc(names, func(name string) bool { return slices.Contains(fits, variableWord(name)) }) {
			names = append(names, strings.ToLower(slices.Min(fits)))
		}
	}
	return names
}

func (s *sources) warnOfUnknown(present, known []string) {
	known = append(known, homeVar)
	if v, ok := s.dotenv[homeVar]; ok {
		s.warnf("%s: %s has no effect in a file of the home: set it in the environment", v.where, homeVar)
	}
	for _, name := range present {
		if slices.Contains(known, name) || slices.Contains(s.referenced, name) || strings.HasPrefix(name, "DROVER_TEST_") || isWebhookVariable(name) {
			continue
		}
		// Terminal emulators set TERMINAL_* variables of their own.
		v, inFile := s.dotenv[name]
		if !strings.HasPrefix(name, "DROVER_") && (!inFile || !strings.HasPrefix(name, "TERMINAL_")) {
			continue
		}
		if !inFile {
			v.where = "environment"
		}
		nearest, _ := suggest.Nearest(name, known)
		s.warnf("%s: unknown variable %.80s; the nearest known one is %s", v.where, name, nearest)
	}
}
