package cronjob

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-fleet/drover/internal/text/suggest"
	"github.com/drover-fleet/drover/scheduler/cron"
	"github.com/drover-fleet/drover/tools"
)

// An optional is one of the arguments that a job stores.
type optional interface {
	// dropIfEmpty makes an empty value count as not given, and reports whether it did.
	dropIfEmpty() bool
	// reset gives the empty value, and reports false if there is another already.
	reset() bool
}

type argument[T any] struct {
	value   **T
	isEmpty func(T) bool
}

func (a argument[T]) dropIfEmpty() bool {
	if *a.value == nil || !a.isEmpty(**a.value) {
		return false
	}
	*a.value = nil
	return true
}

func (a argument[T]) reset() bool {
	if *a.value != nil {
		return false
	}
	*a.value = new(T)
	return true
}

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }

func (a *arguments) optionals() map[string]optional {
	text := func(value **string) optional { return argument[string]{value, isBlank} }
	list := func(value **[]string) optional {
		return argument[[]string]{value, func(items []string) bool { return isBlank(strings.Join(items, "")) }}
	}
	return map[string]optional{
		"prompt": text(&a.Prompt), "schedule": text(&a.Schedule), "timezone": text(&a.Timezone), "name": text(&a.Name),
		"deliver": text(&a.Deliver), "script": text(&a.Script), "workdir": text(&a.Workdir),
		"context_from": list(&a.ContextFrom), "enabled_toolsets": list(&a.Toolsets), "skills": list(&a.Skills),
		"repeat":   argument[int]{&a.Repeat, func(times int) bool { return times == 0 }},
		"no_agent": argument[bool]{&a.NoAgent, func(set bool) bool { return !set }},
		"model":    argument[model]{&a.Model, func(m model) bool { return isBlank(m.Provider + m.Model) }},
	}
}

// dropEmpty forgets the empty arguments, and returns their names. Some models send
// "", [], 0 or false for each argument that they do not mean.
func (a *arguments) dropEmpty() (dropped []string) {
	for name, value := range a.optionals() {
		if value.dropIfEmpty() {
			dropped = append(dropped, name)
		}
	}
	return dropped
}

// applyClear gives an empty value to each argument that clear names.
func (a *arguments) applyClear() error {
	optionals := a.optionals()
	delete(optionals, "schedule")
	a.Clear = slices.Compact(slices.Sorted(slices.Values(slices.DeleteFunc(a.Clear, isBlank))))
	for _, name := range a.Clear {
		if optionals[name] == nil {
			return fmt.Errorf("clear cannot take %.80q: %s", name, suggest.Choices(name, slices.Sorted(maps.Keys(optionals))))
		}
		if !optionals[name].reset() {
			return fmt.Errorf("%s is given a value and is also in clear: choose one", name)
		}
	}
	return nil
}

// A change is one field's values before and after an update.
type change struct {
	Field string `json:"field"`
	From  string `json:"from"`
	To    string `json:"to"`
}

// update changes a job. The ignored arguments were sent empty.
func (cfg Config) update(ctx context.Context, call *tools.Call, args arguments, stored cron.Job, ignored []string) (reply, error) {
	if err := args.applyClear(); err != nil {
		return reply{}, err
	}
	var before map[string]string
	job, err := cfg.Jobs.Update(ctx, stored.ID, func(spec *cron.Spec) error {
		before = fieldsOf(*spec)
		// The store hands over a completed job without its schedule.
		before["schedule"] = cmp.Or(spec.Schedule, stored.Schedule)
		return cfg.apply(ctx, call, args, spec)
	})
	if err != nil {
		return reply{}, err
	}

	r := reply{JobID: job.ID, Job: new(summarize(job)), Changed: []change{}}
	if args.Name != nil {
		r.Warning = cfg.Jobs.NameWarning(ctx, job)
	}
	after := fieldsOf(job.Spec)
	brief := func(text string) string { return fmt.Sprintf("%.200s", call.Redactor.String(text)) }
	var kept []string
	for _, name := range slices.Sorted(maps.Keys(after)) {
		if before[name] != after[name] {
			r.Changed = append(r.Changed, change{name, brief(before[name]), brief(after[name])})
		} else if after[name] != "" && slices.Contains(ignored, name) {
			kept = append(kept, name)
		}
	}
	if len(kept) > 0 {
		r.Hint = "These were empty, and keep their values: " + strings.Join(kept, ", ") + ". To reset one, name it in clear."
	}
	return r, nil
}

// fieldsOf gives what an update can change, by the arguments' names. What is unset is empty.
func fieldsOf(spec cron.Spec) map[string]string {
	fields := map[string]string{
		"prompt": spec.Prompt, "schedule": spec.Schedule, "timezone": spec.Timezone, "name": spec.Name, "workdir": spec.Cwd, "backend": spec.Backend,
		"deliver": strings.Join(spec.Deliver, ","), "context_from": strings.Join(spec.ContextFrom, ","),
		"enabled_toolsets": strings.Join(spec.Toolsets, ","), "skills": strings.Join(spec.Skills, ","),
		"model": strings.TrimSpace(spec.Provider + " " + spec.Model), "repeat": "", "no_agent": "", "script": "",
	}
	if spec.Repeat > 0 {
		fields["repeat"] = strconv.Itoa(spec.Repeat)
	}
	if spec.NoAgent {
		fields["no_agent"] = "true"
	}
	if spec.Script != nil {
		fields["script"] = spec.Script.Name + ": " + spec.Script.Source
	}
	return fields
}
