// Package tools is the contract between an agent and what it can do.
//
// A tool is a Go function with typed arguments and a typed result. Its schema is
// derived from the arguments' struct, and a call is checked against it first.
// A model's mistake, a tool's error and a tool's panic all come back to the
// model as a result that it can act on. Only an error marked with Abort, or the
// end of the run, stops the agent.
//
// A tool learns what it may do from its Call. It tests for an ability, such as a
// Person to ask, and never for the kind of job that it runs in.
package tools

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/drover-fleet/drover/backends"
)

// Kind decides what becomes of a call that was in progress when its worker died.
type Kind int

const (
	// Effectful calls are never repeated. The model is told of the interruption.
	Effectful Kind = iota
	// ReadOnly calls run again.
	ReadOnly
	// Resumable calls run again, and go on from what they have journaled.
	Resumable
)

// Spec describes a tool.
type Spec struct {
	Name string
	// Description is paid for in every model call: keep it short.
	Description string
	// Aliases are accepted in calls, but not offered.
	Aliases []string
	Kind    Kind
	// ReadsFiles says that the tool can show the model any file of the sandbox. An agent
	// with such a tool gets long results as files. If the tool is also ReadOnly, its own
	// results are never moved to a file, so it must limit them itself.
	ReadsFiles bool
	// AnswerArgument, if set, names the argument in which a tool that ends the run takes a harness's
	// answer. Such a tool must do no harm if it is called twice.
	AnswerArgument string
	// Needs, if set, says what is missing. The tool's toolset then goes without it.
	Needs string
	// OnAttach, if set, is called when a worker has taken over a run's sandbox,
	// whether or not the tool is used again.
	OnAttach func(*Call, *backends.Session)
	// Prompt, if set, gives text for the system prompt. It is asked once, when a
	// conversation begins, and an error from it fails the run.
	Prompt func(context.Context, *Call) (string, error)
}

// Tool is something that an agent can call.
type Tool struct {
	Spec
	// arguments is derived on first use, since a command makes every tool and needs few.
	arguments func() *arguments
	run       func(ctx context.Context, call *Call, args json.RawMessage) (any, error)
}

// New makes a tool of a function. The result is sent as JSON, and counts as a
// failure if it has a method Failed that says so. An error is sent as
// {"error": …}.
//
// A is a struct. A field is required unless its json tag has omitempty. Its
// jsonschema tag is its description, an enum tag lists its values with commas,
// and hidden:"true" accepts it without offering it. The tool's first use panics
// if A has no schema, which is a mistake in the code.
func New[A, R any](spec Spec, run func(ctx context.Context, call *Call, args A) (R, error)) Tool {
	derive := sync.OnceValue(func() *arguments {
		derived, err := argumentsOf[A]()
		if err != nil {
			panic(fmt.Sprintf("tool %s: %v", spec.Name, err))
		}
		return derived
	})
	return Tool{Spec: spec, arguments: derive, run: func(ctx context.Context, call *Call, raw json.RawMessage) (any, error) {
		var args A
		if err := json.Unmarshal(raw, &args); err != nil {
			return nil, invalid(err)
		}
		return run(ctx, call, args)
	}}
}

// NewDynamic makes a tool whose schema is known only at run time. Its arguments
// are checked all the same.
func NewDynamic[R any](spec Spec, schema *jsonschema.Schema, run func(ctx context.Context, call *Call, args json.RawMessage) (R, error)) (Tool, error) {
	given, err := newArguments(schema, schema)
	if err != nil {
		return Tool{}, fmt.Errorf("the schema of tool %s: %w", spec.Name, err)
	}
	return Tool{Spec: spec, arguments: func() *arguments { return given }, run: func(ctx context.Context, call *Call, raw json.RawMessage) (any, error) {
		return run(ctx, call, raw)
	}}, nil
}

// Schema is the JSON Schema of the arguments, as offered to a model.
func (t Tool) Schema() json.RawMessage { return t.arguments().offered }

// Abort marks an error that the model can do nothing about. It fails the run as
// a fault of the infrastructure.
func Abort(err error) error { return abortError{err} }

type abortError struct{ error }

func (e abortError) Unwrap() error { return e.error }

// NotRun marks an error from before a call could have any effect. If the error also stops the agent,
// the model is later told that the call did not run.
func NotRun(err error) error { return notRunError{err} }

type notRunError struct{ error }

func (e notRunError) Unwrap() error { return e.error }
