package kanban

// Phase says what a card's current or next run is for.
type Phase string

// The phases of a card.
const (
	// PhaseWork is the card's own task, which its assignee does.
	PhaseWork Phase = ""
	// PhaseReview lasts from a request for review until the work is approved or sent back.
	PhaseReview Phase = "review"
	// PhaseLand lasts from the approval of a card that is to be merged until its commits are on the ref.
	PhaseLand Phase = "land"
	// PhaseSpecify has a model rewrite a card in triage, and PhaseDecompose lets it split the card too.
	PhaseSpecify   Phase = "specify"
	PhaseDecompose Phase = "decompose"
)

// Plans reports whether the phase is PhaseSpecify or PhaseDecompose.
func (p Phase) Plans() bool { return p == PhaseSpecify || p == PhaseDecompose }
