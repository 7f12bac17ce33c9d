package worker

import (
	"slices"
	"strings"
	"sync"

	"github.com/drover-fleet/drover/transcript"
)

// warnings collects the notes that also belong in the run's outcome. They follow
// from the journal, so a takeover keeps them. A retry clears them, since it may
// have another model or other choices.
type warnings struct {
	// adding is locked from the check for a duplicate until the note is applied.
	adding sync.Mutex

	mu         sync.Mutex
	reopenings int
	texts      []string
	// truncation is the latest note of a server that cuts conversations.
	truncation string
}

func (w *warnings) apply(e transcript.Event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case e.Window > 0:
		w.truncation = e.Text
	case e.RunWarning:
		w.texts = append(w.texts, e.Text)
	case e.Kind == transcript.KindFork:
		w.reopenings, w.texts, w.truncation = 0, nil, ""
	case e.Attempt != nil && e.Attempt.Reopenings() > w.reopenings:
		w.reopenings, w.texts, w.truncation = e.Attempt.Reopenings(), nil, ""
	}
}

func (w *warnings) has(text string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Contains(w.texts, text)
}

// String gives each warning a line.
func (w *warnings) String() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return joinSome("\n", strings.Join(w.texts, "\n"), w.truncation)
}

// warn adds a warning to the transcript and the outcome, unless the run has it already.
func (j *journal) warn(text string) {
	j.warnings.adding.Lock()
	defer j.warnings.adding.Unlock()
	if !j.warnings.has(text) {
		j.Add(transcript.Event{Kind: transcript.KindNote, RunWarning: true, Text: text})
	}
}

// warnOfUnsentSeed is called after a reply, since only then is it certain which
// protocol the server speaks.
func (a *attempt) warnOfUnsentSeed() {
	if client := a.resolved.models[0]; a.job.ModelSeed != nil && !client.TakesSeed() {
		a.journal.warn("the model seed was not sent: only chat completions has one, and " + client.Name() + " is called over another protocol")
	}
}
