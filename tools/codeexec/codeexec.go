// Package codeexec is the toolset that runs a model's Python in the sandbox,
// where it can call some of the run's other tools.
//
// The script runs under a driver, in a shell of its own, so that the agent's
// shell is free for its calls. The driver frames the script's output and its
// requests on the command's output, and each reply goes back through a FIFO. So
// it needs no network and works on every backend. A request is an ordinary tool
// call, with the same checks, approval and redaction as the model's own.
package codeexec

import (
	"cmp"
	"context"
	"crypto/rand"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/drover-fleet/drover/backends"
	"github.com/drover-fleet/drover/internal/host/noprompt"
	"github.com/drover-fleet/drover/tools"
)

var (
	//go:embed driver.py
	driver string
	//go:embed hermes_tools.py
	module string
)

// callable are the tools that hermes_tools.py has functions for.
var callable = []string{"terminal", "read_file", "write_file", "patch", "search_files", "web_search", "web_extract"}

// Config sets the limits on a script. Zero fields get defaults.
type Config struct {
	// Timeout includes the script's tool calls. Default: 5 minutes.
	Timeout time.Duration
	// MaxCalls is how many tool calls one script may make. Default: 50.
	MaxCalls int
	// Passthrough names variables that a script gets beside the basic ones.
	Passthrough []string
}

// Toolset returns the tool execute_code.
func Toolset(cfg Config) tools.Toolset {
	cfg.Timeout, cfg.MaxCalls = cmp.Or(cfg.Timeout, 5*time.Minute), cmp.Or(cfg.MaxCalls, 50)
	return tools.Toolset{Name: "code_execution", Description: "Python that can call the run's tools", Tools: []tools.Tool{
		tools.New(tools.Spec{
			Name: "execute_code",
			Description: "Run a Python script and get what it prints. Use it to loop over or filter many tool calls. From hermes_tools it can import those of " +
				strings.Join(callable, ", ") + " that you have; they return dicts. Variables do not last to the next call.",
		}, cfg.execute),
	}}
}

type arguments struct {
	Code  string `json:"code"`
	Reset bool   `json:"reset,omitempty" hidden:"true"`
}

type result struct {
	Status    string  `json:"status"`
	Output    string  `json:"output"`
	ExitCode  int     `json:"exit_code"`
	Calls     int     `json:"tool_calls_made"`
	Seconds   float64 `json:"duration_seconds"`
	Truncated bool    `json:"stdout_truncated"`
	// TotalChars is the size in bytes of an output that was cut.
	TotalChars int64  `json:"output_total_chars,omitempty"`
	Error      string `json:"error,omitempty"`
}

func (r result) Failed() bool { return r.Error != "" }

// driverInput is the driver's input.
type driverInput struct {
	Folder      string   `json:"folder"`
	Code        string   `json:"code"`
	Module      string   `json:"module"`
	Tools       []string `json:"tools"`
	Passthrough []string `json:"passthrough"`
}

const (
	// The script gets the agent's variables, so that it runs in its virtual environment.
	shareVariables = `IFS= read -r _d_to; mkdir "$_d_to" && export -p >"$_d_to/variables"`
	// Isolated mode keeps a json.py in the working folder from breaking the driver.
	startDriver = `IFS= read -r _d_from; IFS= read -r _d_length; . "$_d_from/variables" 2>/dev/null; rm -f "$_d_from/variables"
_d_python=$(command -v python3 || command -v python) || { rmdir "$_d_from"; exit 127; }
exec "$_d_python" -I -c 'import sys; exec(sys.stdin.buffer.read(int(sys.argv[1])))' "$_d_length"`
)

func (cfg Config) execute(ctx context.Context, call *tools.Call, args arguments) (result, error) {
	if strings.TrimSpace(args.Code) == "" {
		return result{}, errors.New("the code is empty: give a Python script")
	}
	session, err := call.Sandbox(ctx)
	if err != nil {
		return result{}, tools.NotRun(err)
	}
	folder := path.Join(session.Info().StateDir, "code_"+rand.Text())
	shared, err := session.Shell(call.Agent).Run(ctx, backends.Command{Script: shareVariables, Stdin: []byte(folder + "\n")})
	if err == nil && shared.ExitCode != 0 {
		err = errors.New(strings.TrimSpace(shared.Output))
	}
	if err != nil {
		return result{}, tools.NotRun(err)
	}
	offered := slices.DeleteFunc(slices.Clone(callable), func(name string) bool { return !call.Has(name) })
	input, err := json.Marshal(driverInput{folder, args.Code, module, offered, slices.Concat(noprompt.Names(), cfg.Passthrough, call.Run.Variables)})
	if err != nil {
		return result{}, err
	}

	start := time.Now()
	timed, cancel := context.WithTimeout(ctx, cfg.Timeout)
	defer cancel()
	s := &script{call: call, folder: folder, tools: offered, maxCalls: cfg.MaxCalls}
	own := session.Shell(call.Agent + "/execute_code")
	s.replies = session.Shell(call.Agent + "/replies")
	defer own.Rest()
	defer s.replies.Rest()
	ran, err := own.Run(timed, backends.Command{
		Script: startDriver,
		Dir:    shared.Dir,
		Stdin:  fmt.Appendf(nil, "%s\n%d\n%s%s", folder, len(driver), driver, input),
		Filter: func(kept io.Writer) io.WriteCloser { return s.follow(timed, kept) },
	})
	r := result{
		Status: "error", Output: ran.Output, ExitCode: ran.ExitCode, Calls: s.calls, Truncated: ran.OmittedBytes > 0,
		Seconds: math.Round(time.Since(start).Seconds()*100) / 100,
	}
	if r.Truncated {
		r.TotalChars = ran.TotalBytes
	}
	switch {
	case err != nil && timed.Err() != nil && ctx.Err() == nil:
		r.Status, r.ExitCode, r.Error = "timeout", 124, fmt.Sprintf("the script was ended after %s: split the work, or run it with terminal in the background", cfg.Timeout)
	case err != nil:
		return r, err
	case ran.ExitCode == 127 && !s.started:
		r.Error = "the sandbox has no python3: install it, or use an image that has it"
	case ran.ExitCode != 0:
		r.Error = cmp.Or(strings.TrimSpace(s.stderr.String()), fmt.Sprintf("the script ended with exit code %d", ran.ExitCode))
	default:
		r.Status = "success"
	}
	return r, nil
}
