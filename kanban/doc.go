// Package kanban keeps boards of cards in Redis, and turns ready cards into runs.
//
// Each change is one script, so it happens whole and once, or is refused with
// its reason and leaves the board as it was. lua/transitions.lua lists the ways
// from one status to another. Whatever the number of callers:
//
//   - a card has one run at a time: it is not claimed again until its last run
//     has ended and is settled;
//   - a card is worked, reviewed and landed only when all its parents are done;
//   - one card at a time is landed on a repository's ref, whatever its board;
//   - the links form no cycle.
//
// A claim marks the card as pending until its run is submitted, and taking a card
// from its run marks it until that is cancelled. Any caller of [Store.Dispatch]
// finishes what another has left pending, and the run's key makes that safe.
//
// A review, a landing and a model's plan are runs of the card too. Its [Phase] says
// which is next, so they are claimed, retried and settled as its work is.
//
// An agent does not move its own card. Its run ends with a [Verdict], which
// [Store.Settle] applies if that run is still the card's.
package kanban
