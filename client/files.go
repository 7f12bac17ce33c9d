package client

import (
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/drover-fleet/drover/queue"
)

// The limits on the files that one request sends in.
const (
	MaxFileBytes = 64 << 20
	MaxFiles     = 20_000
)

// File is a file, a link or a folder that is in a run's folder when it starts.
type File struct {
	Path       string `json:"path" jsonschema:"Relative to the run's folder, with slashes."`
	Content    []byte `json:"content_base64,omitempty"`
	Executable bool   `json:"executable,omitempty"`
	Link       string `json:"link,omitempty" jsonschema:"Makes it a symbolic link to this target."`
	Folder     bool   `json:"folder,omitempty" jsonschema:"Makes it a folder. Only an empty one needs an entry."`
}

// StoredFile describes a file, a link or a folder of a run.
type StoredFile struct {
	Path string `json:"path"`
	Type string `json:"type" jsonschema:"file, link or folder."`
	Mode string `json:"mode" jsonschema:"The permissions, in octal."`
	Size int64  `json:"size"`
	Link string `json:"link,omitempty"`
}

// StepQuery picks a moment of a run. A step is the nth reply of its own agent, with that reply's calls.
type StepQuery struct {
	Step int `json:"step,omitempty" jsonschema:"From 1. Default: the whole run so far."`
}

// FileQuery picks one file of a run.
type FileQuery struct {
	Path string `json:"path" jsonschema:"As the list of its files has it."`
	StepQuery
}

// Step is a reply of a run's own agent, with that reply's calls.
type Step struct {
	Number int `json:"number,omitempty" jsonschema:"From 1. Absent if the run has since started over."`
	Event  int `json:"event" jsonschema:"The seq of its reply."`
	// Changed says that the run's stored files differ after it, if only outside the working folder.
	Changed bool `json:"changed,omitempty"`
}

// ForkRequest starts a new run from a step of another. Each choice that it makes replaces the other's.
type ForkRequest struct {
	RunRequest
	StepQuery
}

// RunFiles lists a run's working folder as it was after a step.
func (c *Client) RunFiles(ctx context.Context, id string, q StepQuery) ([]StoredFile, error) {
	r := to("GET /v1/runs/{}/files", id).where(&q)
	r.waits = true
	return call[[]StoredFile](ctx, c, r)
}

// RunFile writes the content of one of those files.
func (c *Client) RunFile(ctx context.Context, id string, q FileQuery, w io.Writer) error {
	return c.download(ctx, to("GET /v1/runs/{}/file", id).where(&q), w)
}

// RunSteps lists a run's steps, and says where each is in its journal.
func (c *Client) RunSteps(ctx context.Context, id string) ([]Step, error) {
	return call[[]Step](ctx, c, to("GET /v1/runs/{}/steps", id))
}

// RunArchive writes that folder as a tar archive.
func (c *Client) RunArchive(ctx context.Context, id string, q StepQuery, w io.Writer) error {
	return c.download(ctx, to("GET /v1/runs/{}/archive", id).where(&q), w)
}

// TrialFiles writes the artifacts of a batch's trial as a tar archive.
func (c *Client) TrialFiles(ctx context.Context, run string, w io.Writer) error {
	return c.RunArchive(ctx, run, StepQuery{}, w)
}

// RunDiff writes what a run, or one step, changed, as a patch that git applies.
func (c *Client) RunDiff(ctx context.Context, id string, q StepQuery, w io.Writer) error {
	return c.download(ctx, to("GET /v1/runs/{}/diff", id).where(&q), w)
}

// RunBundle writes the commits of a run that has ended, as a git bundle with the run's branch.
func (c *Client) RunBundle(ctx context.Context, id string, w io.Writer) error {
	return c.download(ctx, to("GET /v1/runs/{}/bundle", id), w)
}

// ForkRun stores a run that goes on from after a step of another, with its conversation and files.
func (c *Client) ForkRun(ctx context.Context, id string, in ForkRequest) (queue.Run, error) {
	r := to("POST /v1/runs/{}/fork", id).with(in)
	r.header = in.headers()
	return call[queue.Run](ctx, c, r)
}

func (c *Client) download(ctx context.Context, r request, w io.Writer) error {
	r.waits = true
	return c.send(ctx, r, func(res *http.Response) error {
		_, err := io.Copy(w, res.Body)
		if errors.Is(err, io.ErrUnexpectedEOF) {
			return Errorf(CodeInternal, "the server at %s broke off its answer: its log says why", c.base)
		}
		return err
	})
}
