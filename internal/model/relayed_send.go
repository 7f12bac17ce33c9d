package model

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/drover-fleet/drover/internal/text/plainjson"
)

// relayedHeaders choose a version of a protocol.
var relayedHeaders = []string{"Anthropic-Version", "Anthropic-Beta", "Openai-Beta"}

// Protocol names the one in which drover itself would call the model.
func (c *Client) Protocol() string {
	var known quirks
	if s, overHTTP := c.provider.replier.(*server); overHTTP {
		known = s.quirksOf(c.model)
	}
	switch c.provider.protocol(known).(type) {
	case messages:
		return ProtocolMessages
	case responses:
		return ProtocolResponses
	}
	return ProtocolChat
}

// CheckRelayed says why the provider cannot be sent another agent's requests in a protocol, if its type shows that.
func (c *Client) CheckRelayed(protocol string) error {
	s, wanted := c.provider, TypeOpenAI
	if protocol == ProtocolMessages {
		wanted = TypeAnthropic
	}
	if s.Type == wanted {
		return nil
	}
	return fmt.Errorf("the harness calls %s, which the provider %s does not speak: choose one of the type %s with --provider, or set %s to %[3]s if its server speaks that",
		describeProtocol(protocol), s.name, wanted, s.setting("type"))
}

func describeProtocol(protocol string) string {
	return map[string]string{ProtocolChat: "OpenAI's chat completions", ProtocolResponses: "OpenAI's Responses", ProtocolMessages: "Anthropic's Messages"}[protocol]
}

// relay makes one try at a request of another agent.
func (s *server) relay(ctx context.Context, c *Client, req *Request) (Reply, error) {
	r := req.Relayed
	if r.Started() {
		return Reply{}, errors.New("the harness has a part of another model's reply already")
	}
	p := map[string]protocol{ProtocolChat: chat{}, ProtocolResponses: responses{}, ProtocolMessages: messages{}}[r.Protocol]
	header := c.provider.header()
	for _, name := range relayedHeaders {
		if values := r.Header.Values(name); len(values) > 0 {
			header[name] = slices.Concat(c.provider.extraHeaders[name], values)
		}
	}
	known := s.quirksOf(c.model)
	for q := known; ; q.noStreamOptions = true {
		body, err := r.encode(c, req, q)
		if err != nil {
			return Reply{}, fmt.Errorf("encode the request: %w", err)
		}
		r.delivery = delivery{}
		into := &deliverer{assembler: p.assembler(c, req), relayed: r}
		err = c.provider.exchange(ctx, s.http, p.path(), header, body, into)
		if err == nil {
			s.remember(c, known, q)
			return into.reply()
		}
		rejection, rejected := errors.AsType[*failure](err)
		if rejected && !q.noStreamOptions && p.adapt(c, q, rejection).noStreamOptions && !r.Started() {
			continue
		}
		if rejected {
			r.explain(c, req, rejection)
		}
		return Reply{Usage: into.usage()}, err
	}
}

// explain tells a server that lacks the agent's protocol from one that lacks the model. Drover's own
// calls would still work there, so that is the job's fault and no trouble.
func (r *Relayed) explain(c *Client, req *Request, rejection *failure) {
	lacks := r.Protocol == ProtocolResponses && rejection.lacksResponses() ||
		r.Protocol == ProtocolChat && (rejection.asksForResponses() || rejection.noSuchPath() && c.Protocol() != ProtocolChat)
	if !lacks {
		rejection.fix = cmp.Or(c.sampling(req).fixForRejection(rejection), rejection.fix)
		return
	}
	rejection.class, rejection.trouble, rejection.status = final, NoTrouble, http.StatusNotFound
	rejection.fix = fmt.Sprintf("the harness calls %s, which this server seems to lack: set %s or --provider to one that has it, or choose another harness",
		describeProtocol(r.Protocol), c.Setting("base_url"))
}

// encode returns the agent's request with the job's model and choices, and the provider's limit and extras.
func (r *Relayed) encode(c *Client, req *Request, q quirks) ([]byte, error) {
	options := maps.Clone(r.options)
	options["model"] = quote(c.model)
	r.limitReply(c, options)
	if q.noStreamOptions {
		delete(options, "stream_options")
	}
	var chosen rawObject
	encoded, err := plainjson.Marshal(r.choices(c, req, options, q))
	if err == nil {
		err = json.Unmarshal(encoded, &chosen)
	}
	if chosen["thinking"] != nil {
		delete(options, "thinking") // The fields of one type of thinking are refused in another.
	}
	if err == nil {
		encoded, err = encodeBody(options, chosen)
	}
	if err == nil {
		encoded, err = encodeBody(json.RawMessage(encoded), c.extraBody(req))
	}
	if err != nil {
		return nil, err
	}
	// The conversation is only copied, since to encode it again would take milliseconds.
	body := encoded[:len(encoded)-1]
	for _, name := range slices.Sorted(maps.Keys(r.conversation)) {
		body = append(append(body, `,"`+name+`":`...), r.conversation[name]...)
	}
	return append(body, '}'), nil
}

// relayedChoices take the place of what the agent has asked for.
type relayedChoices struct {
	samplingFields
	Seed            *int             `json:"seed,omitempty"`
	StreamOptions   json.RawMessage  `json:"stream_options,omitempty"`
	ReasoningEffort string           `json:"reasoning_effort,omitempty"`
	Reasoning       reasoningOptions `json:"reasoning,omitzero"`
	Thinking        thinkingOptions  `json:"thinking,omitzero"`
	OutputConfig    reasoningOptions `json:"output_config,omitzero"`
}

func (r *Relayed) choices(c *Client, req *Request, options rawObject, q quirks) relayedChoices {
	chosen := relayedChoices{samplingFields: c.sampling(req).fields()}
	switch {
	case r.Protocol == ProtocolMessages:
		asOurs := messagesRequest{MaxTokens: int(gjson.ParseBytes(options[fieldMaxTokens]).Int())}
		q.thinkingBudget = q.thinkingBudget || gjson.GetBytes(options["thinking"], "budget_tokens").Exists()
		asOurs.setEffort(c.effort(req), q)
		chosen.Thinking, chosen.OutputConfig = asOurs.Thinking, asOurs.OutputConfig
	case r.Protocol == ProtocolResponses, c.provider.openRouter():
		chosen.Reasoning.Effort = c.effort(req)
	default:
		chosen.ReasoningEffort = c.effort(req)
	}
	if r.Protocol == ProtocolChat {
		chosen.Seed = c.sampling(req).Seed
		if string(options["stream"]) == "true" && !q.noStreamOptions {
			chosen.StreamOptions = json.RawMessage(`{"include_usage":true}`)
		}
	}
	return chosen
}

// limitReply holds the request to the provider's longest reply, on which the budgets count.
func (r *Relayed) limitReply(c *Client, options rawObject) {
	limit := int64(c.provider.MaxTokens)
	if limit == 0 {
		return
	}
	for _, name := range []string{fieldMaxTokens, fieldMaxCompletionTokens, "max_output_tokens"} {
		if asked := gjson.ParseBytes(options[name]).Int(); asked > 0 {
			limit = min(limit, asked)
		}
		delete(options, name)
	}
	field := map[string]string{
		ProtocolChat: cmp.Or(c.provider.MaxTokensField, fieldMaxTokens), ProtocolResponses: "max_output_tokens", ProtocolMessages: fieldMaxTokens,
	}[r.Protocol]
	options[field] = fmt.Append(nil, limit)
}

// IsRejection reports whether a server refused a request for what it holds, so that another might pass.
func IsRejection(err error) bool {
	f, ok := errors.AsType[*failure](err)
	return errors.Is(err, ErrContextOverflow) ||
		ok && f.class == final && f.trouble == NoTrouble && (f.status == http.StatusBadRequest || f.status == http.StatusUnprocessableEntity)
}
