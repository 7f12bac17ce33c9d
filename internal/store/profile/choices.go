package profile

import (
	"slices"

	"github.com/drover-fleet/drover/queue"
)

// noToolsets is tools.None, which is in a higher layer.
const noToolsets = "none"

// Choices returns those that the profile makes for its jobs.
func (p Profile) Choices() queue.Choices {
	return queue.Choices{
		Profile: p.Name, Provider: p.Provider, Model: p.Model, Toolsets: p.Toolsets, Backend: p.Backend, Image: p.Image,
		Budget: p.Budget, Options: p.Options,
	}
}

// ChoicesFor returns those of the profile's choices that the job can take.
func ChoicesFor(p Profile, job queue.Job) queue.Choices {
	choices := p.Choices()
	if job.OnlyAsks {
		choices.Options = queue.Options{Reasoning: p.Reasoning, Temperature: p.Temperature, TopP: p.TopP, ModelSeed: p.ModelSeed, Patience: p.Patience}
	}
	if !takesHarness(job) {
		choices.Harness, choices.HarnessCommand = "", ""
	}
	if !takesRepo(job) {
		choices.Repo, choices.Ref, choices.Branch, choices.Push, choices.PR = "", "", "", false, false
	}
	return choices
}

// takesHarness reports whether a job that names no harness gets its profile's. A chat needs drover's own
// agent. A job with a system prompt and no tools, as a judge's is, wants only a model's answer. And another
// agent brings a shell of its own, so a job whose toolsets are limited gets one only by naming it.
func takesHarness(job queue.Job) bool {
	onlyAnswers := job.SystemPrompt != nil && slices.Equal(job.Toolsets, []string{noToolsets})
	return !job.Attended && !onlyAnswers && len(job.OnlyToolsets) == 0
}

// takesRepo reports whether a job gets its profile's repository, and what goes with that. One that has a place
// of its own, or that cannot work in a clone, does not. The workspace that every cron job gets is no choice of a place.
func takesRepo(job queue.Job) bool {
	hasPlace := job.Cwd != "" || job.Workspace != "" && job.Source != queue.SourceCron
	return job.Repo != "" || !hasPlace && !job.Attended && job.Source != queue.SourceBatch
}
