package tools

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"runtime"
	"slices"
	"strings"
	"sync"
)

// Toolset is a named group of tools that a job can ask for.
type Toolset struct {
	Name        string
	Description string
	Tools       []Tool
	// Aliases are other names to ask for it by. A toolset's own name wins over one.
	Aliases []string
	// Includes names toolsets that come with this one, as a preset's do.
	Includes []string
	// Needs, if set, says what is missing and how to supply it. Asking for the
	// toolset by name then fails, and a toolset that includes it leaves it out.
	Needs string
	// Load, if set, returns more tools, which take work to find. It is called for
	// each run that selects the toolset, also for several at once. If it fails
	// or panics, a toolset that includes this one leaves it out. A run that names it
	// fails after a panic, and after an error waits for a worker on which it loads.
	Load func(context.Context) ([]Tool, error)
	// Close, if set, frees the toolset's resources, once its worker has stopped.
	Close func()
}

// Registry is the toolsets that one worker can offer.
type Registry struct {
	toolsets map[string]Toolset
	aliases  map[string]string
	// allowed is nil while every toolset is allowed.
	allowed []string
}

// NewRegistry refuses two toolsets of one name.
func NewRegistry(toolsets ...Toolset) (*Registry, error) {
	r := &Registry{toolsets: make(map[string]Toolset, len(toolsets)), aliases: map[string]string{}}
	for _, toolset := range toolsets {
		name := strings.ToLower(toolset.Name)
		if _, taken := r.toolsets[name]; taken {
			return nil, fmt.Errorf("two toolsets are named %s", name)
		}
		r.toolsets[name] = toolset
		for _, alias := range toolset.Aliases {
			r.aliases[strings.ToLower(alias)] = name
		}
	}
	return r, nil
}

// Names lists the toolsets in alphabetical order.
func (r *Registry) Names() []string { return slices.Sorted(maps.Keys(r.toolsets)) }

// Lookup finds a toolset by its name or an alias, in any letter case.
func (r *Registry) Lookup(name string) (Toolset, bool) {
	toolset, ok := r.toolsets[r.key(name)]
	return toolset, ok
}

func (r *Registry) key(name string) string {
	name = strings.ToLower(name)
	if _, own := r.toolsets[name]; !own && r.aliases[name] != "" {
		return r.aliases[name]
	}
	return name
}

func (r *Registry) keys(names []string) []string {
	keys := make([]string, len(names))
	for i, name := range names {
		keys[i] = r.key(name)
	}
	return keys
}

// Select returns the tools of the named toolsets except the denied ones, each
// once and in the order given, so that a provider's prompt cache hits. Letter
// case does not matter. It does no work, and so leaves out what Toolset.Load gives.
func (r *Registry) Select(names []string, deny ...string) (*Set, error) {
	chosen, err := r.choose(names, deny)
	if err != nil {
		return nil, err
	}
	set := &Set{byName: map[string]Tool{}}
	for _, name := range chosen {
		set.addToolset(name, r.toolsets[name].Tools)
	}
	return set, nil
}

// Load is Select for a run: it also has the tools that Toolset.Load gives.
func (r *Registry) Load(ctx context.Context, names []string, deny ...string) (*Set, error) {
	chosen, err := r.choose(names, deny)
	if err != nil {
		return nil, err
	}
	loaded, failures := make([][]Tool, len(chosen)), make([]error, len(chosen))
	var loading sync.WaitGroup
	for i, name := range chosen {
		if load := r.toolsets[name].Load; load != nil {
			loading.Go(func() { loaded[i], failures[i] = loadSafely(ctx, load) })
		}
	}
	loading.Wait()

	set := &Set{byName: map[string]Tool{}}
	for i, name := range chosen {
		if failures[i] == nil {
			set.addToolset(name, slices.Concat(r.toolsets[name].Tools, loaded[i]))
			continue
		}
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		var err error = &LoadError{Toolset: name, Err: failures[i]}
		if errors.Is(err, errCrashed) {
			err = errors.New(err.Error()) // No wait cures a bug.
		}
		if slices.Contains(r.keys(names), name) {
			return nil, err
		}
		set.skipped = append(set.skipped, err)
	}
	return set, nil
}

// LoadError is the failure of a toolset's Load, such as that of an MCP server which is restarting.
type LoadError struct {
	Toolset string
	Err     error
}

func (e *LoadError) Error() string {
	return fmt.Sprintf("the toolset %s is not available: %v", e.Toolset, e.Err)
}

func (e *LoadError) Unwrap() error { return e.Err }

var errCrashed = errors.New("it crashed")

// loadSafely turns a panic into an error. Each Load runs in a goroutine of its own,
// where a panic would end the whole process.
func loadSafely(ctx context.Context, load func(context.Context) ([]Tool, error)) (tools []Tool, err error) {
	defer func() {
		if reason := recover(); reason != nil {
			err = fmt.Errorf("%w at %s, which is a bug: %v", errCrashed, panicSite(), reason)
		}
	}()
	return load(ctx)
}

// panicSite returns the file and line that panicked. Call it from the deferred function.
func panicSite() string {
	const skipped = 3 // runtime.Callers, panicSite and the deferred function
	callers := make([]uintptr, 16)
	frames := runtime.CallersFrames(callers[:runtime.Callers(skipped, callers)])
	for {
		frame, more := frames.Next()
		if !more || !strings.HasPrefix(frame.Function, "runtime.") {
			return fmt.Sprintf("%s:%d", path.Base(frame.File), frame.Line)
		}
	}
}

// choose lists the named toolsets, each followed by those that it includes.
func (r *Registry) choose(names, deny []string) (chosen []string, err error) {
	if err := r.Check(names); err != nil {
		return nil, err
	}
	deny = r.keys(deny)
	var add func(name string)
	add = func(name string) {
		toolset, ok := r.toolsets[name]
		if !ok || toolset.Needs != "" || slices.Contains(deny, name) || slices.Contains(chosen, name) {
			return
		}
		chosen = append(chosen, name)
		for _, included := range toolset.Includes {
			add(r.key(included))
		}
	}
	for _, name := range r.keys(names) {
		if err := r.checkAllowed(name, deny); err != nil {
			return nil, err
		}
		if needs := r.toolsets[name].Needs; needs != "" && !slices.Contains(deny, name) {
			return nil, fmt.Errorf("the toolset %s needs %s", name, needs)
		}
		add(name)
	}
	return chosen, nil
}

// WithIncluded returns the names, each followed by those of the toolsets that come with it.
// A name that no toolset has stays, since another worker may know it.
func (r *Registry) WithIncluded(names []string) (all []string) {
	var add func(names []string)
	add = func(names []string) {
		for _, name := range r.keys(names) {
			if !slices.Contains(all, name) {
				all = append(all, name)
				add(r.toolsets[name].Includes)
			}
		}
	}
	add(names)
	return all
}

// Check refuses a name that no toolset has. Unlike Select, it does not ask
// whether this machine has what the toolset needs.
func (r *Registry) Check(names []string) error {
	for _, name := range names {
		if _, ok := r.Lookup(name); !ok {
			return unknownName("toolset", name, r.Names())
		}
	}
	return nil
}

// Close closes every toolset. A worker does so when it is shut down.
func (r *Registry) Close() {
	var closing sync.WaitGroup
	for _, toolset := range r.toolsets {
		if toolset.Close != nil {
			closing.Go(toolset.Close)
		}
	}
	closing.Wait()
}
