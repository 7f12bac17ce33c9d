package worker

import (
	"testing"

	"github.com/drover-fleet/drover/internal/repo"
	"github.com/drover-fleet/drover/transcript"
)

func TestATakeoverKeepsTheCommitOfASuccessButNotThatOfAFailure(t *testing.T) {
	for _, ofFailure := range []bool{false, true} {
		var h history
		h.apply(repoEvent(repoLog{OfFailure: ofFailure}, ""))
		h.apply(repoEvent(repoLog{Commit: &repo.Commit{ID: "first"}}, ""))
		h.apply(transcript.Event{Kind: transcript.KindAttempt, Attempt: &transcript.Attempt{Number: 2, Reason: "takeover"}})
		if dropped := h.repo.Commit == nil; dropped != ofFailure || h.repo.OfFailure {
			t.Errorf("with a failure %t, the takeover has %+v", ofFailure, h.repo)
		}
	}
}
