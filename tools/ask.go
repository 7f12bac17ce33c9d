package tools

import (
	"errors"

	"github.com/drover-fleet/drover/transcript"
)

// An Asker puts a call's question to a person who answers later. Until the answer is there, it returns
// an [Abort] that the tool must return, and the whole call is made again once it is. So a tool
// asks before it has any effect, and marks the error with [NotRun]. A question's ID need only tell
// it from the others of the same call that have its text.
type Asker func(*Call, transcript.Question) (transcript.Answer, error)

// ErrCannotWait is what an [Asker] returns inside another tool's call, which could not be made again.
var ErrCannotWait = errors.New("a call from a script cannot wait for a person: make it as a tool call of its own")

func cannotWait(*Call, transcript.Question) (transcript.Answer, error) {
	return transcript.Answer{}, ErrCannotWait
}
