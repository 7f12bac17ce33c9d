package config

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/text/lazy"
	"github.com/drover-fleet/drover/internal/text/suggest"
)

// anyName stands for an entry's name in keys and variables. Keys are in lower
// case, so it is never a real one.
const anyName = "NAME"

var entryName = lazy.Regexp(`^[a-z0-9][a-z0-9_-]*$`)

// A spec describes one node of the settings: a section, a section of named
// entries, or a setting.
type spec struct {
	name     string
	index    []int // of the field in its section's struct
	typ      reflect.Type
	tag      reflect.StructTag
	children []*spec // of a section
	entry    *spec   // of a section of named entries
}

func newSpec(field reflect.StructField) *spec {
	s := &spec{name: field.Tag.Get("yaml"), index: field.Index, typ: field.Type, tag: field.Tag}
	switch t := field.Type; {
	case t.Kind() == reflect.Struct && !unmarshalsText(t):
		s.children = []*spec{}
		for _, child := range reflect.VisibleFields(t) {
			if !child.Anonymous {
				s.children = append(s.children, newSpec(child))
			}
		}
	case t.Kind() == reflect.Map && t.Elem().Kind() == reflect.Struct:
		s.entry = newSpec(reflect.StructField{Type: t.Elem()})
	}
	return s
}

// A place is a spec at one key, with the names of its entries filled in. For example,
// providers.local.model is a place of the spec for a provider's model.
type place struct {
	*spec
	key  string
	stem string // the variable that follows from the key
}

func rootOf[T any]() place {
	return place{spec: newSpec(reflect.StructField{Type: reflect.TypeFor[T]()}), stem: "DROVER"}
}

func (p place) isSetting() bool { return p.children == nil && p.entry == nil }

func (p place) below(s *spec, name string) place {
	stem := cmp.Or(s.tag.Get("prefix"), p.stem+"_"+variableWord(name))
	return place{s, strings.TrimPrefix(p.key+"."+name, "."), stem}
}

func variableWord(name string) string { return strings.ToUpper(strings.ReplaceAll(name, "-", "_")) }

// find follows a dotted key, however its letters are cased.
func (p place) find(key string) (place, bool) {
	for name := range strings.SplitSeq(strings.ToLower(strings.TrimSpace(key)), ".") {
		i := slices.IndexFunc(p.children, func(s *spec) bool { return s.name == strings.ReplaceAll(name, "-", "_") })
		switch {
		case i >= 0:
			p = p.below(p.children[i], p.children[i].name)
		case p.entry != nil && entryName().MatchString(name):
			p = p.below(p.entry, name)
		default:
			return place{}, false
		}
	}
	return p, true
}

// setting is find for a key that must name a setting.
func (p place) setting(key string) (place, error) {
	found, ok := p.find(key)
	switch {
	case !ok:
		return place{}, fmt.Errorf("unknown setting %s", p.unknown(key))
	case !found.isSetting():
		return place{}, fmt.Errorf("%s is a section: name one of its settings, such as %s", found.key, found.settings(placeholder)[0].key)
	}
	return found, nil
}

// unknown quotes a key that find refused, and names the nearest known one.
func (p place) unknown(key string) string {
	// A key that lacks its colon runs on into its value, which may be a secret, so that part is not shown.
	if end := strings.IndexAny(key, ":= \t\n"); end >= 0 {
		key = key[:end] + "…"
	}
	key = strings.TrimPrefix(p.key+"."+key, ".")
	typed := strings.Split(strings.ToLower(key), ".")
	var known, misplaced []string
	for _, s := range p.settings(func(section place) []string {
		if depth := strings.Count(section.key, ".") + 1; depth < len(typed)-1 && entryName().MatchString(typed[depth]) {
			return typed[depth : depth+1]
		}
		return placeholder(section)
	}) {
		section, _, _ := strings.Cut(s.key, ".")
		known = append(known, s.key)
		if len(typed) == 1 {
			known = append(known, section)
		}
		if s.name == typed[len(typed)-1] {
			misplaced = append(misplaced, s.key)
		}
	}
	nearest, likely := suggest.Nearest(key, known)
	if !likely && misplaced != nil {
		nearest, _ = suggest.Nearest(key, misplaced)
	}
	return fmt.Sprintf("%.80q; the nearest known one is %s", key, nearest)
}

func placeholder(place) []string { return []string{anyName} }

// settings lists those at and below p, for the entries that names gives.
func (p place) settings(names func(section place) []string) []place {
	if p.isSetting() {
		return []place{p}
	}
	var all []place
	for _, child := range p.children {
		all = append(all, p.below(child, child.name).settings(names)...)
	}
	if p.entry != nil {
		for _, name := range names(p) {
			all = append(all, p.below(p.entry, name).settings(names)...)
		}
	}
	return all
}

// shorthand is the setting meant by a plain value in a section's place.
func (p place) shorthand() (place, bool) {
	for _, child := range p.children {
		if child.tag.Get("shorthand") != "" {
			return p.below(child, child.name), true
		}
	}
	return place{}, false
}

// variables lists a setting's variables, strongest first.
func (p place) variables() []string { return strings.Split(cmp.Or(p.tag.Get("env"), p.stem), ",") }

func (p place) isSecret() bool { return p.tag.Get("secret") == "true" }

func (p place) mayHoldSecret() bool { return p.tag.Get("secret") != "" }
