package model_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"go.uber.org/zap"
	"pgregory.net/rapid"

	"github.com/drover-fleet/drover/internal/model"
	"github.com/drover-fleet/drover/internal/model/modeltest"
	"github.com/drover-fleet/drover/internal/testenv"
)

func maskSesame(text string) string { return strings.ReplaceAll(text, "sesame", "[masked]") }

// relayedTo returns a client for a provider, with a request of another agent for it.
func relayedTo(t *testing.T, provider model.Provider, protocol, body string) (*model.Client, model.Request, *httptest.ResponseRecorder) {
	models := testenv.Must(model.New(model.Config{Default: "p", Providers: map[string]model.Provider{"p": provider}}, zap.NewNop()))(t)
	t.Cleanup(models.Close)
	req, response := testenv.Must(model.ReadRelayed(protocol, []byte(body), maskSesame))(t), httptest.NewRecorder()
	req.Relayed.Response, req.Relayed.Header = response, http.Header{"Anthropic-Beta": {"new"}, "Authorization": {"Bearer token"}, "X-Route": {"elsewhere"}}
	return testenv.Must(models.Client("", ""))(t), req, response
}

func TestARelayedRequestKeepsItsProtocolAndGetsTheJobsModel(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ provider, protocol, conversation, limit, effort, end string }{
		{model.TypeOpenAI, model.ProtocolChat, `"messages": [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Look."},
			{"role": "assistant", "content": "sesame", "tool_calls": [{"id": "c", "function": {"name": "ls", "arguments": "{}"}}]},
			{"role": "tool", "tool_call_id": "c", "content": "open sesame"}]`, "max_tokens", "reasoning_effort", "[DONE]"},
		{model.ProtocolResponses, model.ProtocolResponses, `"instructions": "Be brief.", "input": [{"role": "user", "content": [{"type": "input_text", "text": "Look."}]},
			{"type": "reasoning", "content": [{"text": "sesame"}]}, {"role": "assistant", "content": "sesame"}, {"type": "custom_tool_call", "call_id": "c", "name": "ls", "input": "{}"},
			{"type": "custom_tool_call_output", "call_id": "c", "output": "open sesame"}]`, "max_output_tokens", "reasoning.effort", "event: response.completed"},
		{model.TypeAnthropic, model.ProtocolMessages, `"system": [{"type": "text", "text": "Be brief."}], "messages": [{"role": "user", "content": "Look."},
			{"role": "assistant", "content": [{"type": "text", "text": "sesame"}, {"type": "tool_use", "id": "c", "name": "ls", "input": {}}]},
			{"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": [{"type": "text", "text": "open sesame"}]}]}]`, "max_tokens", "output_config.effort", "event: message_stop"},
	} {
		t.Run(c.protocol, func(t *testing.T) {
			server := modeltest.StartLenient(t, modeltest.Sequence(modeltest.RateLimited(0), modeltest.Say("Next.").Call("ls", "{}")))
			provider := server.Provider(c.provider)
			provider.APIKey, provider.MaxTokens, provider.ExtraBody = "the-key", 500, `{"top_k": 7}`
			client, req, response := relayedTo(t, provider, c.protocol, `{"model": "dear", "Model": "dear", "models": ["dear"], "api_base": "elsewhere", "stream": true,
				"max_tokens": 9000, "tools": [{"type": "web_search"}, {"type": "function", "name": "ls"}], `+c.conversation+`}`)
			want := []model.Message{
				{Role: model.RoleUser, Text: "Look."},
				{Role: model.RoleAssistant, Text: "sesame", Calls: []model.ToolCall{{ID: "c", Name: "ls", Arguments: "{}"}}},
				{Role: model.RoleTool, CallID: "c", Text: "open [masked]"},
			}
			if req.System != "Be brief." || !reflect.DeepEqual(req.Messages, want) {
				t.Errorf("read %q and %+v", req.System, req.Messages)
			}
			var beforeActing string
			req.Relayed.BeforeActing = func() error {
				beforeActing = response.Body.String()
				return nil
			}
			reply := testenv.Must(client.With(model.Sampling{Effort: "high"}).Complete(t.Context(), req))(t)
			if reply.Message.Text != "Next." || len(reply.Message.Calls) != 1 || reply.Usage.Tokens() == 0 {
				t.Errorf("the reply is %+v", reply)
			}
			if !strings.Contains(beforeActing, "xt.") || strings.Contains(beforeActing, `"ls"`) || strings.Contains(response.Body.String(), c.end) {
				t.Errorf("the agent had\n%s\nbefore it could act, and then\n%s", beforeActing, response.Body)
			}
			if req.Relayed.Finish(); !strings.Contains(response.Body.String(), c.end) || strings.Contains(response.Body.String(), "prompt_tokens") {
				t.Errorf("the agent got\n%s", response.Body)
			}

			sent := server.Last()
			got := gjson.GetBytes(sent.Body, fmt.Sprintf("[model,%s,%s,top_k,tools.#.type]", c.limit, c.effort)).Raw
			if got != `["test-model",500,"high",7,["function"]]` || !reflect.DeepEqual(sent.Messages, want) || strings.Contains(string(sent.Body), "dear") || strings.Contains(string(sent.Body), "elsewhere") {
				t.Errorf("the server got %s", sent.Body)
			}
			if h := sent.Header; h.Get("Authorization") != "Bearer the-key" || h.Get("Anthropic-Beta") != "new" || h.Get("X-Route") != "" {
				t.Errorf("the server got the headers %v", h)
			}
		})
	}
}

func TestAServerWithoutTheHarnessProtocolIsTheJobsFault(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	client, req, _ := relayedTo(t, modeltest.ProviderAt(server.URL, model.TypeOpenAI), model.ProtocolResponses, `{"input": "Go."}`)
	_, err := client.Complete(t.Context(), req)
	if err == nil || !strings.Contains(err.Error(), "set providers.p.base_url or --provider") || model.TroubleOf(err) != model.NoTrouble || model.IsRejection(err) {
		t.Errorf("got %v", err)
	}
}

func TestAServersErrorNeverReachesAHarness(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "data: {\"choices\": [{\"delta\": {\"content\": \"Hi\"}}]}\n\ndata: {\"error\": {\"code\": 400, \"message\": \"the-key is odd\"}}\n\n")
	}))
	defer server.Close()
	client, req, response := relayedTo(t, model.Provider{Model: "m", BaseURL: server.URL, APIKey: "the-key"}, model.ProtocolChat, `{"messages": [{"role": "user", "content": "Go."}]}`)
	_, err := client.Complete(t.Context(), req)
	if !model.IsRejection(err) || !req.Relayed.Started() || strings.Contains(response.Body.String()+err.Error(), "the-key") {
		t.Errorf("got %v, and the harness got %s", err, response.Body)
	}
}

func TestAnyRelayedRequestIsSentOnAsJSONWithItsTextsMasked(t *testing.T) {
	t.Parallel()
	server := modeltest.StartLenient(t, modeltest.Always(modeltest.Say("OK")))
	client := server.Client(model.TypeOpenAI)
	var content *rapid.Generator[any]
	content = rapid.OneOf(
		rapid.Map(rapid.StringMatching(`(sesame|[a"\\\n é<]){0,4}`), func(text string) any { return text }),
		rapid.SampledFrom([]any{nil, 7, true}),
		rapid.Deferred(func() *rapid.Generator[any] { return rapid.SliceOfN(content, 0, 2).AsAny() }),
		rapid.Deferred(func() *rapid.Generator[any] {
			return rapid.MapOfN(rapid.SampledFrom([]string{"text", "content", "output"}), content, 0, 2).AsAny()
		}),
	)
	testenv.Property(t, func(t *rapid.T) {
		messages := []any{map[string]any{"role": "user", "content": "Go."}, content.Draw(t, "message"), content.Draw(t, "message")}
		body, _ := json.MarshalIndent(map[string]any{"system": content.Draw(t, "system"), "messages": messages}, " ", rapid.SampledFrom([]string{"", "\t"}).Draw(t, "indent"))
		req, err := model.ReadRelayed(model.ProtocolChat, body, maskSesame)
		if err == nil {
			req.Relayed.Response = httptest.NewRecorder()
			_, err = client.Complete(t.Context(), req)
		}
		var want, got struct{ System, Messages any }
		if err != nil || json.Unmarshal([]byte(maskSesame(string(body))), &want) != nil || json.Unmarshal(server.Last().Body, &got) != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%v: %s was sent as %s", err, body, server.Last().Body)
		}
	})
}
