package kanban

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
)

// Verdict is how an agent leaves its card. One field is set.
type Verdict struct {
	Complete *Handoff `json:"complete,omitempty"`
	Block    *Block   `json:"block,omitempty"`
	// Review is an implementer's, and Changes a reviewer's.
	Review  *ReviewRequest `json:"review,omitempty"`
	Changes *ChangeRequest `json:"changes,omitempty"`
}

// Handoff is what a done card leaves for its children.
type Handoff struct {
	// Summary defaults to the Result.
	Summary string `json:"summary"`
	Result  string `json:"result,omitempty"`
	// Metadata is a JSON object.
	Metadata json.RawMessage `json:"metadata,omitempty"`
}

// Validate says what is wrong with the handoff, as an ErrRefused.
func (h Handoff) Validate() error {
	if len(h.Metadata) > 0 && (!json.Valid(h.Metadata) || !bytes.HasPrefix(bytes.TrimSpace(h.Metadata), []byte("{"))) {
		return refuse(`the metadata is not a JSON object: write it like {"tests": 12}`)
	}
	return checkTexts(
		optional("summary", h.Summary, MaxTextBytes), optional("result", h.Result, MaxTextBytes),
		optional("metadata", string(h.Metadata), MaxTextBytes),
	)
}

// handoffArgs is a Handoff as the scripts take it.
type handoffArgs struct {
	Summary  string `json:"summary,omitempty"`
	Result   string `json:"result,omitempty"`
	Metadata string `json:"metadata,omitempty"`
	Brief    string `json:"brief,omitempty"`
}

func (h Handoff) args() *handoffArgs {
	summary := cmp.Or(h.Summary, h.Result)
	return &handoffArgs{Summary: summary, Result: h.Result, Metadata: string(h.Metadata), Brief: shorten(oneLine(summary), 200)}
}

// Block says why a card cannot go on.
type Block struct {
	Reason string    `json:"reason,omitempty"`
	Kind   BlockKind `json:"kind,omitempty"`
}

// Validate says what is wrong with the block, as an ErrRefused.
func (b Block) Validate() error {
	if b.Kind != "" && !slices.Contains(BlockKinds(), b.Kind) {
		return refuse("%.40q is not a valid kind of block: use one of %v", b.Kind, BlockKinds())
	}
	return checkTexts(required("reason", b.Reason, maxNoteBytes))
}

// BlockKind is what a blocked card lacks. A card that is blocked twice in a row
// for the same kind goes to Triage.
type BlockKind string

// The kinds of block.
const (
	// Dependency waits for the card's parents, and not for a person.
	Dependency BlockKind = "dependency"
	NeedsInput BlockKind = "needs_input"
	Capability BlockKind = "capability"
	Transient  BlockKind = "transient"
)

// BlockKinds lists every kind of block.
func BlockKinds() []BlockKind { return []BlockKind{Dependency, NeedsInput, Capability, Transient} }
