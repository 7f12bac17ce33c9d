package kanban

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/text/clip"
)

// SwarmDraft is a goal for several agents at once, whose results are verified and then brought together.
type SwarmDraft struct {
	Board, Goal string
	Workers     []SwarmWorker
	// Verifier and Synthesizer are profiles.
	Verifier, Synthesizer string
	Priority              int
	// Key makes CreateSwarm return the swarm that has it, until its root is archived.
	Key string
	// Terms are those of each card. Only the synthesizer's is pushed, held to an output schema and delivered.
	Terms
}

// SwarmWorker is one of the cards that work on a swarm's goal side by side.
type SwarmWorker struct {
	Profile string   `json:"profile"`
	Title   string   `json:"title,omitempty" jsonschema:"Its part of the goal. Default: the goal."`
	Skills  []string `json:"skills,omitempty"`
}

// Swarm names the cards of a swarm. Its root is done from the start, and its comments are the agents' shared notes.
type Swarm struct {
	Root        string   `json:"root_id"`
	Workers     []string `json:"worker_ids"`
	Verifier    string   `json:"verifier_id"`
	Synthesizer string   `json:"synthesizer_id"`
}

const (
	swarmNotes      = "\n\nThe comments of %s are this swarm's shared notes. Read them with kanban_show, and add what the others should know with kanban_comment, as a JSON object."
	verifierTask    = `Verify the results of this card's parents against the goal below. If they hold, complete with the metadata {"gate": "pass"}. If not, block, and say exactly what is missing.`
	synthesizerTask = "Bring the verified results of this card's parents together into the final result for the goal below."
)

// CreateSwarm makes all the cards of a swarm, or none.
func (s *Store) CreateSwarm(ctx context.Context, d SwarmDraft) (Swarm, error) {
	switch {
	case len(d.Workers) == 0:
		return Swarm{}, refuse("a swarm has no workers: give --worker PROFILE:TITLE for each")
	case len(d.Workers) > maxParts:
		return Swarm{}, refuse("%d workers are over the limit of %d", len(d.Workers), maxParts)
	case strings.TrimSpace(d.Verifier) == "" || strings.TrimSpace(d.Synthesizer) == "":
		return Swarm{}, refuse("a swarm needs a profile to verify and one to synthesize: give --verifier and --synthesizer")
	}
	if err := checkTexts(required("goal", d.Goal, MaxTextBytes-1000)); err != nil {
		return Swarm{}, err
	}
	root, err := s.create(ctx, len(d.Workers)+3, d.drafts)
	if err != nil {
		return Swarm{}, err
	}
	var swarm Swarm
	if json.Unmarshal(root.Metadata, &swarm) != nil || swarm.Root != root.ID {
		return Swarm{}, refuse("the key already names %s, which is not the root of a swarm: use another key", root.ID)
	}
	return swarm, nil
}

// drafts returns the root, the workers, the verifier and the synthesizer, which are to have these ids.
func (d SwarmDraft) drafts(ids []string) []Draft {
	last := len(ids) - 1
	swarm := Swarm{Root: ids[0], Workers: ids[1 : last-1], Verifier: ids[last-1], Synthesizer: ids[last]}
	goal, headline := "Goal: "+d.Goal+fmt.Sprintf(swarmNotes, swarm.Root), clip.Bytes(oneLine(d.Goal), 200, "…")
	inner := d.Terms
	inner.Deliver, inner.Job.Branch, inner.Job.Push, inner.Job.PR, inner.Job.OutputSchema = nil, "", false, false, ""
	card := func(title, body, assignee string, parents ...string) Draft {
		return Draft{Board: d.Board, Title: title, Body: body, Assignee: assignee, Priority: d.Priority, Parents: parents, Terms: inner}
	}

	root := card("Swarm: "+headline, d.Goal, d.standIn(d.Synthesizer))
	metadata, _ := json.Marshal(swarm) // strings always encode
	root.Key, root.done = d.Key, &Handoff{Summary: "The swarm's shared notes are this card's comments.", Metadata: metadata}
	drafts := []Draft{root}
	for _, w := range d.Workers {
		worker := card(cmp.Or(oneLine(w.Title), headline), goal, w.Profile, swarm.Root)
		worker.Job.Skills = slices.Concat(w.Skills, d.Job.Skills)
		drafts = append(drafts, worker)
	}
	synthesizer := card("Synthesize: "+headline, synthesizerTask+"\n\n"+goal, d.Synthesizer, append([]string{swarm.Verifier}, swarm.Workers...)...)
	synthesizer.Terms = d.Terms
	return append(drafts, card("Verify: "+headline, verifierTask+"\n\n"+goal, d.Verifier, swarm.Workers...), synthesizer)
}
