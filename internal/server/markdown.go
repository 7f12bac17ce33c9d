package server

import (
	"net/http"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/deliver/markup"
)

// maxMarkdownBytes bounds a reply, which may be many times as long.
const maxMarkdownBytes = 64 << 10

type markdownRequest struct {
	Text string `json:"text" jsonschema:"Up to 64 KB."`
}

// readMarkdown serves the dashboard, so that an answer reads there as it does in a delivered message.
func readMarkdown(_ *http.Request, in markdownRequest) ([]markup.Token, error) {
	if len(in.Text) > maxMarkdownBytes {
		return nil, client.Errorf(client.CodeTooLarge, "the text is over %d KB: show it as it is", maxMarkdownBytes>>10)
	}
	return markup.Tokens(in.Text), nil
}
