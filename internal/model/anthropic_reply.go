package model

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// messagesEvent is an event of a stream, or a whole response.
type messagesEvent struct {
	Type    string `json:"type"`
	Index   int    `json:"index"`
	Message struct {
		Usage messagesUsage `json:"usage"`
	} `json:"message"`
	ContentBlock contentBlock `json:"content_block"`
	Delta        struct {
		Text        string `json:"text"`
		Thinking    string `json:"thinking"`
		Signature   string `json:"signature"`
		PartialJSON string `json:"partial_json"`
		StopReason  string `json:"stop_reason"`
	} `json:"delta"`
	Usage messagesUsage   `json:"usage"`
	Error json.RawMessage `json:"error"`

	Content    []contentBlock `json:"content"`
	StopReason string         `json:"stop_reason"`
}

// messagesUsage holds running totals. Input leaves out both kinds of cache tokens.
type messagesUsage struct {
	Input      int `json:"input_tokens"`
	Output     int `json:"output_tokens"`
	CacheRead  int `json:"cache_read_input_tokens"`
	CacheWrite int `json:"cache_creation_input_tokens"`
}

func (u *messagesUsage) update(v messagesUsage) {
	*u = messagesUsage{cmp.Or(v.Input, u.Input), cmp.Or(v.Output, u.Output), cmp.Or(v.CacheRead, u.CacheRead), cmp.Or(v.CacheWrite, u.CacheWrite)}
}

// blockAssembler builds a reply from Anthropic's events.
type blockAssembler struct {
	client *Client
	onText func(string)

	blocks     []*partialBlock
	stopReason string
	stopped    bool
	counts     messagesUsage
	held       int
}

type partialBlock struct {
	contentBlock
	index int
	// body is the block's text, thinking or arguments.
	body strings.Builder
}

func (a *blockAssembler) finished() bool { return a.stopped }

func (a *blockAssembler) thinking() bool {
	return len(a.blocks) == 0 || a.blocks[len(a.blocks)-1].Type == blockThinking
}

func (a *blockAssembler) calling() bool {
	return len(a.blocks) > 0 && a.blocks[len(a.blocks)-1].Type == blockToolUse
}

func (a *blockAssembler) size() int { return a.held }

func (a *blockAssembler) usage() Usage {
	u := a.counts
	return Usage{InputTokens: u.Input + u.CacheRead + u.CacheWrite, OutputTokens: u.Output, CachedTokens: u.CacheRead, CacheWriteTokens: u.CacheWrite}
}

func (a *blockAssembler) decode(data []byte) (e messagesEvent, err error) {
	if err := json.Unmarshal(data, &e); err != nil {
		return e, err
	}
	if !isNull(e.Error) {
		return e, a.client.provider.serverFailure(0, nil, data)
	}
	return e, nil
}

func (a *blockAssembler) document(data []byte) error {
	e, err := a.decode(data)
	if err != nil {
		return err
	}
	for i, block := range e.Content {
		a.open(i, block)
	}
	a.counts, a.stopReason, a.stopped = e.Usage, e.StopReason, true
	return nil
}

func (a *blockAssembler) event(data []byte) error {
	e, err := a.decode(data)
	if err != nil {
		return err
	}
	switch e.Type {
	case "message_start":
		a.counts.update(e.Message.Usage)
	case "content_block_start":
		a.open(e.Index, e.ContentBlock)
		a.held += partBytes + len(data)
	case "content_block_delta":
		for _, block := range slices.Backward(a.blocks) {
			if block.index == e.Index {
				a.write(block, e.Delta.Text+e.Delta.Thinking+e.Delta.PartialJSON)
				block.Signature += e.Delta.Signature
				a.held += len(e.Delta.Signature)
				return nil
			}
		}
		return fmt.Errorf("content block %d was never started", e.Index)
	case "message_delta":
		a.counts.update(e.Usage)
		a.stopReason = cmp.Or(e.Delta.StopReason, a.stopReason)
	case "message_stop":
		a.stopped = true
	}
	return nil
}

func (a *blockAssembler) open(index int, start contentBlock) {
	block := &partialBlock{contentBlock: start, index: index}
	a.blocks = append(a.blocks, block)
	a.write(block, start.Text)
	if start.Thinking != nil {
		a.write(block, *start.Thinking)
	}
}

func (a *blockAssembler) write(block *partialBlock, text string) {
	block.body.WriteString(text)
	a.held += len(text)
	if block.Type == blockText && text != "" && a.onText != nil {
		a.onText(text)
	}
}

func (a *blockAssembler) reply() (Reply, error) {
	reply := Reply{Stop: StopEnd, Usage: a.usage()}
	switch a.stopReason {
	case "max_tokens":
		reply.Stop = StopLength
	case "refusal":
		reply.Stop = StopRefusal
	case "pause_turn":
		reply.Stop = StopPause
	case stopContextFull:
		return Reply{Usage: reply.Usage}, errFilledUp
	}

	m := &reply.Message
	var layout []echoBlock
	var thought bool
	for _, block := range a.blocks {
		body := block.body.String()
		switch block.Type {
		case blockText:
			m.Text += body
			layout = append(layout, echoBlock{Type: blockText, Len: len(body)})
		case blockThinking, blockRedacted:
			m.Reasoning += body
			layout = append(layout, echoBlock{Type: block.Type, Len: len(body), Seal: block.Signature + block.Data})
			thought = true
		case blockToolUse:
			m.Calls = append(m.Calls, ToolCall{ID: block.ID, Name: block.Name, Arguments: cmp.Or(body, string(block.Input))})
			layout = append(layout, echoBlock{Type: blockToolUse})
		}
	}
	if thought {
		m.Echo = echoData{From: a.client.name, Blocks: layout}.encode()
	}
	return reply, nil
}
