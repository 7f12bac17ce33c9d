package deliver

import (
	"cmp"
	"context"
	"encoding/json"
	"net/url"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/drover-fleet/drover/internal/deliver/markup"
	"github.com/drover-fleet/drover/internal/net/httpjson"
)

const (
	telegramAPI = "https://api.telegram.org"
	// mostParts limits the parts of one text. No one reads more in a chat, and sending them would
	// delay later messages.
	mostParts = 40
	cutNotice = "[The rest is left out. The run has all of it.]"
)

type slackMessage struct {
	Text   string `json:"text"`
	Mrkdwn bool   `json:"mrkdwn"`
}

type discordMessage struct {
	Content         string `json:"content"`
	AllowedMentions struct {
		// Parse lists the kinds of mention that ping. It must be empty, not null.
		Parse [0]string `json:"parse"`
	} `json:"allowed_mentions"`
}

type telegramMessage struct {
	Chat   string `json:"chat_id"`
	Thread int    `json:"message_thread_id,omitempty"`
	Text   string `json:"text"`
	// ParseMode is empty for bare text.
	ParseMode string `json:"parse_mode,omitempty"`
}

// documentOf returns a message's text, below a heading that may be empty.
func documentOf(heading string, message Message) *markup.Document {
	const gap = "\n\n"
	markdown := message.Markdown
	before, after, found := strings.Cut(gap+message.Text+gap, gap+markdown+gap)
	if !found {
		markdown = ""
	}
	var document markup.Document
	addApart := func(text string, add func(string)) {
		text = strings.TrimRight(strings.TrimLeft(text, "\r\n"), " \t\r\n")
		if text != "" {
			document.EndParagraph()
			add(text)
		}
	}
	addApart(heading, document.AddPlain)
	addApart(before, document.AddPlain)
	addApart(markdown, document.AddMarkdown)
	addApart(after, document.AddPlain)
	return &document
}

// chatParts returns the parts of the text, and then one for each file.
func (s *Sender) chatParts(to Address, message Message) (parts []part) {
	document := documentOf(message.Subject, message)
	write := map[string]func(int) ([]string, bool){slack: document.Slack, discord: document.Discord, telegram: document.Telegram}[to.Platform]
	texts, whole := write(mostParts)
	if !whole {
		texts = append(texts, cutNotice)
	}
	marked := !document.IsPlain()
	for _, text := range texts {
		parts = append(parts, func(ctx context.Context) (Receipt, error) { return receiptOf(s.postText(ctx, to, text, marked)) })
	}
	for _, file := range message.Files {
		parts = append(parts, func(ctx context.Context) (Receipt, error) { return receiptOf(s.upload(ctx, to, file)) })
	}
	return parts
}

func (s *Sender) postText(ctx context.Context, to Address, text string, marked bool) ([]byte, error) {
	switch to.Platform {
	case slack:
		return s.call(ctx, to, "", slackMessage{Text: text, Mrkdwn: marked})
	case discord:
		return s.call(ctx, to, "", discordMessage{Content: text})
	}
	payload := telegramMessage{Chat: to.Chat, Text: text}
	payload.Thread, _ = strconv.Atoi(to.Thread)
	if marked {
		payload.ParseMode = "HTML"
	}
	return s.call(ctx, to, "sendMessage", payload)
}

func receiptOf(answer []byte, err error) (Receipt, error) {
	// The first two fields are Discord's and the others Telegram's. Slack returns no ids.
	ids := gjson.GetManyBytes(answer, "channel_id", "id", "result.chat.id", "result.message_id")
	return Receipt{Chat: ids[0].String() + ids[2].String(), MessageID: ids[1].String() + ids[3].String()}, err
}

func (s *Sender) call(ctx context.Context, to Address, method string, payload any) ([]byte, error) {
	address, err := s.endpoint(to, method)
	if err != nil {
		return nil, err
	}
	body, err := json.Marshal(payload)
	if err != nil {
		return nil, err
	}
	return s.post(ctx, address, nil, body)
}

// endpoint is where a chat's requests go. Only Telegram has methods.
func (s *Sender) endpoint(to Address, method string) (string, error) {
	target := s.targets[to.Target]
	address, err := url.Parse(cmp.Or(target.URL, telegramAPI))
	if err != nil {
		return "", httpjson.WithoutURL(err)
	}
	switch query := address.Query(); to.Platform {
	case discord:
		// Otherwise Discord answers before it knows whether it has kept the message.
		query.Set("wait", "true")
		if to.Thread != "" {
			query.Set("thread_id", to.Thread)
		}
		address.RawQuery = query.Encode()
	case telegram:
		address = address.JoinPath("bot"+target.Token, method)
	}
	return address.String(), nil
}
