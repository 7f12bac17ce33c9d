package model

import (
	"regexp"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/text/lazy"
)

// A server without a parser for a model's reasoning passes it on in the text,
// between tags. This file moves it to Message.Reasoning, and back again for the
// model that wrote it.

// reasoningTags is one way of marking reasoning.
type reasoningTags struct {
	open string
	// close also takes the white space and markers that lead to the answer.
	close func() *regexp.Regexp
	// ordinary says that the tags could also be a document's own, so they count
	// only at the start of a reply.
	ordinary bool
}

func tags(open, closing string, ordinary bool) reasoningTags {
	return reasoningTags{open, lazy.Regexp(`(?i)` + closing + `\s*`), ordinary}
}

var knownTags = []reasoningTags{
	tags("<think>", `</think>`, false),
	tags("<thinking>", `</thinking>`, false),
	tags("<reasoning_scratchpad>", `</reasoning_scratchpad>`, false), // Hermes
	tags("<seed:think>", `</seed:think>`, false),
	tags("[think]", `\[/think\]`, false), // Magistral
	tags("◁think▷", `◁/think▷`, false),   // Kimi
	tags("<|start_thinking|>", `<\|end_thinking\|>`, false),
	tags("<|begin_of_thought|>", `<\|end_of_thought\|>`, false),
	tags("<|channel>thought", `<channel\|>`, false),                                                                  // Gemma
	tags("<|channel|>analysis<|message|>", `<\|end\|>(<\|start\|>assistant<\|channel\|>final<\|message\|>)?`, false), // gpt-oss
	tags("<thought>", `</thought>`, true),
	tags("<reasoning>", `</reasoning>`, true),
}

// taggedBlock is where one block of reasoning is in a text: its opening tag starts
// at start, its body runs from body to bodyEnd, and its closing tag stops at end.
type taggedBlock struct{ start, body, bodyEnd, end int }

// separateReasoning moves the blocks of reasoning out of m's text.
func separateReasoning(m *Message, client string) {
	blocks := findReasoning(m.Text)
	if len(blocks) == 0 {
		return
	}
	echo := echoFor(m, client)
	echo.From = client
	var text strings.Builder
	done := 0
	for _, b := range blocks {
		text.WriteString(m.Text[done:b.start])
		echo.Tagged = append(echo.Tagged, echoTags{
			At: text.Len(), Open: m.Text[b.start:b.body], Close: m.Text[b.bodyEnd:b.end],
			Body: appendParagraph(&m.Reasoning, m.Text[b.body:b.bodyEnd]),
		})
		done = b.end
	}
	m.Text, m.Echo = text.String()+m.Text[done:], echo.encode()
}

// asWritten returns m and its echo as they are sent to the named client. If that
// client wrote its reasoning in the text, it is put back there, since some models
// work worse without it.
func asWritten(m *Message, client string) (*Message, echoData) {
	echo := echoFor(m, client)
	blocks := echo.Tagged
	if len(blocks) == 0 {
		return m, echo
	}
	written := *m
	for _, b := range slices.Backward(blocks) {
		at := min(b.At, len(written.Text))
		written.Text = written.Text[:at] + b.Open + b.Body.of(m.Reasoning) + b.Close + written.Text[at:]
	}
	// What is left of the reasoning came in a field of its own.
	written.Reasoning = span{Len: blocks[0].Body.At}.of(m.Reasoning)
	if blocks[0].Body.Len > 0 {
		written.Reasoning = strings.TrimSuffix(written.Reasoning, paragraphBreak)
	}
	return &written, echo
}

// findReasoning returns the blocks in order. A tag that the text only mentions,
// in code or within a sentence, starts none.
func findReasoning(text string) (blocks []taggedBlock) {
	at := 0
	if b, found := unopenedBlock(text); found {
		blocks, at = append(blocks, b), b.end
	}
	var code codeTracker
	for answerStart := at; at < len(text); {
		t, opens := openingAt(text[at:])
		if !opens {
			at += code.skip(text[at:])
			continue
		}
		before := strings.TrimRight(text[answerStart:at], " \t")
		leading := isBlank(before)
		b, closed := t.blockAt(text, at)
		if code.inside() || !leading && (t.ordinary || !closed || !strings.ContainsAny(before[len(before)-1:], "\n.!?>")) {
			at++
			continue
		}
		if leading {
			b.start, answerStart = answerStart, b.end
		}
		blocks, at = append(blocks, b), b.end
	}
	return blocks
}

func openingAt(text string) (reasoningTags, bool) {
	for _, t := range knownTags {
		if len(text) >= len(t.open) && text[0] == t.open[0] && strings.EqualFold(text[:len(t.open)], t.open) {
			return t, true
		}
	}
	return reasoningTags{}, false
}

// blockAt returns the block that opens at that place. One that is not closed runs to the end.
func (t reasoningTags) blockAt(text string, at int) (b taggedBlock, closed bool) {
	body := at + len(t.open)
	closing := t.close().FindStringIndex(text[body:])
	if closing == nil {
		return taggedBlock{at, body, len(text), len(text)}, false
	}
	return taggedBlock{at, body, body + closing[0], body + closing[1]}, true
}

// unopenedBlock finds reasoning whose opening tag was in the prompt, where many
// chat templates put it.
func unopenedBlock(text string) (taggedBlock, bool) {
	const open, closing = "<think>", "</think>"
	before, after, found := strings.Cut(text, closing)
	if !found || strings.Contains(before, open) {
		return taggedBlock{}, false
	}
	line := before[strings.LastIndexByte(before, '\n')+1:]
	inCode := strings.Count(before, "```")%2 == 1 || strings.Count(line, "`")%2 == 1
	inSentence := line != "" && after != "" && strings.ContainsAny(line[len(line)-1:], ` "'(`) && strings.ContainsAny(after[:1], ` "').,`)
	answer := strings.TrimLeft(after, " \t\r\n")
	return taggedBlock{0, 0, len(before), len(text) - len(answer)}, !inCode && !inSentence
}

// codeTracker follows whether a place in Markdown is within backticks.
type codeTracker struct{ ticks int }

func (c *codeTracker) inside() bool { return c.ticks > 0 }

// skip reads the next byte, or the next run of backticks, and returns its length.
func (c *codeTracker) skip(text string) int {
	const fence = 3
	run := len(text) - len(strings.TrimLeft(text, "`"))
	switch {
	case c.ticks == 0:
		c.ticks = run
	case run == c.ticks, text[0] == '\n' && c.ticks < fence:
		c.ticks = 0
	}
	return max(run, 1)
}

// answerStream passes a reply's text on as it arrives, without the reasoning at its start.
type answerStream struct {
	onText func(string)
	// buffered is the text that may be reasoning, and started says that the answer has begun.
	buffered strings.Builder
	started  bool
}

func (s *answerStream) write(text string) {
	if !s.started {
		s.buffered.WriteString(text)
		// While the last piece may be the start of a tag, nothing is decided.
		text = s.buffered.String()
		for _, b := range findReasoning(text) {
			if b.start != s.buffered.Len()-len(text) {
				break
			}
			text = s.buffered.String()[b.end:]
		}
		if mayOpenTag(strings.TrimSpace(text)) {
			return
		}
		s.started = true
	}
	s.onText(text)
}

// finish passes on an answer that was buffered to the end.
func (s *answerStream) finish(answer string) {
	if !s.started && !isBlank(answer) {
		s.onText(answer)
	}
}

func mayOpenTag(text string) bool {
	// gpt-oss puts further markers between its reasoning and its answer.
	return strings.HasPrefix(text, "<|") || slices.ContainsFunc(knownTags, func(t reasoningTags) bool {
		return len(text) < len(t.open) && strings.EqualFold(text, t.open[:len(text)])
	})
}
