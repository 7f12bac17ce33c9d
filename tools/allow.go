package tools

import (
	"fmt"
	"slices"
	"strings"
)

// Allow limits Select to the named toolsets and those that they include. A preset
// that is not named still serves if all that it includes is allowed. With no
// names, it changes nothing. Call it before the registry is in use.
func (r *Registry) Allow(names []string) error {
	if err := r.Check(names); err != nil {
		return fmt.Errorf("worker.toolsets: %w", err)
	}
	for _, name := range names {
		r.allowed = r.withIncludes(r.allowed, r.key(name), nil)
	}
	return nil
}

// withIncludes adds a toolset and all that it includes to list, except for those in deny.
func (r *Registry) withIncludes(list []string, name string, deny []string) []string {
	if slices.Contains(list, name) || slices.Contains(deny, name) {
		return list
	}
	list = append(list, name)
	for _, included := range r.toolsets[name].Includes {
		list = r.withIncludes(list, r.key(included), deny)
	}
	return list
}

// checkAllowed refuses a toolset that would bring tools which are not allowed.
func (r *Registry) checkAllowed(name string, deny []string) error {
	if r.allowed == nil {
		return nil
	}
	for _, part := range r.withIncludes(nil, name, deny) {
		if toolset := r.toolsets[part]; slices.Contains(r.allowed, part) || len(toolset.Tools) == 0 && toolset.Load == nil || toolset.Needs != "" {
			continue
		}
		if part != name {
			part += ", which " + name + " includes"
		}
		return fmt.Errorf("this worker does not allow the toolset %s: ask only for %s, or add it to worker.toolsets", part, strings.Join(r.allowed, ", "))
	}
	return nil
}

// Outside returns the toolsets that these names neither name nor include. It lists no preset.
//
// Plumbing: a worker denies them to a job with OnlyToolsets.
func (r *Registry) Outside(names []string) []string {
	var inside []string
	for _, name := range r.keys(names) {
		inside = r.withIncludes(inside, name, nil)
	}
	return slices.DeleteFunc(r.Names(), func(name string) bool { return slices.Contains(inside, name) || r.toolsets[name].IsPreset() })
}

// ReadOnly returns the set less the tools that change something.
//
// Plumbing: a worker gives a job with OnlyToolsets its skills in this way.
func (s *Set) ReadOnly() *Set {
	rest := &Set{byName: map[string]Tool{}}
	for i, name := range s.toolsets {
		rest.addToolset(name, slices.DeleteFunc(slices.Clone(s.brought[i]), func(tool Tool) bool { return tool.Kind != ReadOnly }))
	}
	return rest
}
