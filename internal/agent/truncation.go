package agent

import (
	"encoding/json"
	"fmt"
	"unicode"
	"unicode/utf8"

	"github.com/drover-fleet/drover/internal/model"
	"github.com/drover-fleet/drover/transcript"
)

const (
	// smallestContext is less than any model has, in tokens. A server that never
	// counts that much is not counting the prompt.
	smallestContext = 1000
	// minShortfall is more than the tokens by which two servers of one model differ on the same prompt.
	minShortfall = 300
)

// promptCounts follows the provider's counts of the prompt's tokens, to notice a
// server that drops part of a long conversation and does not say so.
type promptCounts struct {
	// baseTokens is the latest count that had grown with the conversation, which then
	// had baseMessages. It is 0 where there is nothing to compare with.
	baseTokens, baseMessages int
	// thinking is how many tokens of reasoning a server may drop at the next user message.
	// Many do that, and it is not truncation.
	thinking int

	lowest, highest int
	// model is the one that counted, since another's counts cannot be compared with these.
	model string
}

// watchCounts must get each event before the conversation does.
func (a *Agent) watchCounts(e transcript.Event) {
	p := &a.counts
	switch e.Kind {
	case transcript.KindAttempt:
		// Another worker may have another model, or other tools.
		*p = promptCounts{}
	case transcript.KindCompaction, transcript.KindReset, transcript.KindRestart:
		p.baseTokens, p.thinking = 0, 0
	case transcript.KindUser, transcript.KindSandboxLost:
		p.baseTokens, p.thinking = max(0, p.baseTokens-p.thinking), 0
	case transcript.KindReply:
		p.follow(e.Reply.Usage.Model)
		counted := e.Reply.Usage.InputTokens
		if counted == 0 {
			return
		}
		// A count that has not grown needs no estimate, which would go through ever more of the conversation.
		if growth := counted - p.baseTokens; p.baseTokens == 0 || growth > 0 && growth >= fewestTokensIn(a.state.Messages[p.baseMessages:]) {
			p.baseTokens, p.baseMessages = counted, len(a.state.Messages)
		}
		p.thinking += e.Reply.Usage.OutputTokens
		if p.lowest == 0 || counted < p.lowest {
			p.lowest = counted
		}
		p.highest = max(p.highest, counted)
	}
}

// follow starts the counts anew if another model has replied.
func (p *promptCounts) follow(model string) {
	if p.model != model {
		*p = promptCounts{model: model}
	}
}

// truncatedAt returns the size of the server's context if its count for the present
// conversation shows that it has cut some of that, and otherwise 0.
func (a *Agent) truncatedAt(counted int) int {
	p := &a.counts
	size, lowest := max(p.highest, counted), counted
	if p.lowest > 0 {
		lowest = min(p.lowest, counted)
	}
	// Some servers report the same number every time. That shows truncation only if the number
	// is a usual size for a context.
	constant := lowest == size && (size+8)%1024 > 8
	// Some count only what they had not cached, which can be less than the system prompt.
	partial := lowest <= fewestTokens(a.state.System)
	if size < smallestContext || constant || partial {
		return 0
	}
	added, growth := fewestTokensIn(a.state.Messages), counted
	if p.baseTokens > 0 {
		added, growth = fewestTokensIn(a.state.Messages[p.baseMessages:]), counted-p.baseTokens
	}
	if growth < added/2 && added-growth >= max(minShortfall, size/8) {
		return size
	}
	return 0
}

func truncationNote(size int) transcript.Event {
	return transcript.Event{Kind: transcript.KindNote, Window: size, Text: fmt.Sprintf(
		"the model's server counts at most %d tokens of a longer conversation, so it seems to cut the rest without saying so. "+
			"The conversation is compacted to that size. Give the server a larger context (Ollama: OLLAMA_CONTEXT_LENGTH), "+
			"and set model.context_length to it", size)}
}

// fewestTokensIn leaves reasoning out, since many servers do.
func fewestTokensIn(messages []model.Message) (tokens int) {
	for _, m := range messages {
		tokens += fewestTokens(m.Text)
		for _, call := range m.Calls {
			// Arguments that are not JSON are not sent back.
			if json.Valid([]byte(call.Arguments)) {
				tokens += fewestTokens(call.Arguments)
			}
		}
	}
	return tokens
}

// fewestTokens is a low estimate for any tokenizer: a token for each word, and more
// for a long one. Punctuation and spaces are left out, as one token can hold a great many.
func fewestTokens(text string) (tokens int) {
	const bytesInToken = 8
	left := 0
	for _, r := range text {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			left = 0
			continue
		}
		if left <= 0 {
			tokens++
			left = bytesInToken
		}
		left -= utf8.RuneLen(r)
	}
	return tokens
}
