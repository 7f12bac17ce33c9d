package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"
)

type message struct {
	Role    string     `json:"role"`
	Content string     `json:"content"`
	Calls   []toolCall `json:"tool_calls,omitempty"`
	CallID  string     `json:"tool_call_id,omitempty"`
}

type toolCall struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
}

// agent is the workflow. Nothing is tried again, so that a fault fails the benchmark and does not slow it.
func agent(ctx workflow.Context, prompt string) (string, error) {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{StartToCloseTimeout: time.Minute, RetryPolicy: &temporal.RetryPolicy{MaximumAttempts: 1}})
	var do *activities
	for messages := []message{{Role: "user", Content: prompt}}; ; {
		var reply message
		if err := workflow.ExecuteActivity(ctx, do.Complete, messages).Get(ctx, &reply); err != nil || len(reply.Calls) == 0 {
			return reply.Content, err
		}
		result := message{Role: "tool", CallID: reply.Calls[0].ID}
		if err := workflow.ExecuteActivity(ctx, do.Run, reply.Calls[0].Function.Arguments).Get(ctx, &result.Content); err != nil {
			return "", err
		}
		messages = append(messages, reply, result)
	}
}

type activities struct {
	client *http.Client
	url    string
	tools  json.RawMessage
}

func newActivities(baseURL string, tools json.RawMessage) *activities {
	return &activities{&http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256}}, baseURL + "/chat/completions", tools}
}

// Complete calls the benchmark's model, whose first event is the whole reply.
func (a *activities) Complete(ctx context.Context, messages []message) (message, error) {
	body, err := json.Marshal(struct {
		Model    string          `json:"model"`
		Stream   bool            `json:"stream"`
		Messages []message       `json:"messages"`
		Tools    json.RawMessage `json:"tools"`
	}{"instant", true, messages, a.tools})
	if err != nil {
		return message{}, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, a.url, bytes.NewReader(body))
	if err != nil {
		return message{}, err
	}
	response, err := a.client.Do(request)
	if err != nil {
		return message{}, err
	}
	defer response.Body.Close()
	stream, err := io.ReadAll(response.Body)
	if err != nil {
		return message{}, err
	}
	data, _, _ := bytes.Cut(bytes.TrimPrefix(stream, []byte("data: ")), []byte("\n"))
	var event struct{ Choices [1]struct{ Delta message } }
	if err := json.Unmarshal(data, &event); err != nil {
		return message{}, fmt.Errorf("read the model's reply %.100q: %w", stream, err)
	}
	reply := event.Choices[0].Delta
	reply.Role = "assistant"
	return reply, nil
}

// Run runs a command as the bare loop does: with no sandbox, no state and no checkpoint.
func (a *activities) Run(ctx context.Context, arguments string) (string, error) {
	var args struct{ Command string }
	if err := json.Unmarshal([]byte(arguments), &args); err != nil {
		return "", err
	}
	output, err := exec.CommandContext(ctx, "bash", "-c", args.Command).CombinedOutput()
	return string(output), err
}
