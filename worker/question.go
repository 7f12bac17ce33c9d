package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/drover-fleet/drover/internal/model"
	"github.com/drover-fleet/drover/tools"
	"github.com/drover-fleet/drover/transcript"
)

// toolModel answers the questions of an attempt's tools. Only their cost is journaled,
// since the tool's result has the answer and an image is too large.
type toolModel struct{ attempt *attempt }

func (m toolModel) Ask(ctx context.Context, q tools.Question) (string, error) {
	a := m.attempt
	clients, err := a.clientsFor(q.Provider, q.Model)
	if err != nil {
		return "", err
	}
	message := model.Message{Role: model.RoleUser, Text: a.worker.redactor.String(q.Text)}
	for _, image := range q.Images {
		message.Images = append(message.Images, model.Image(image))
	}
	reply, err := runModels{a, clients}.Complete(ctx, model.Request{Messages: []model.Message{message}, Aside: true})
	if withheld, ok := errors.AsType[*model.WithheldError](err); ok {
		return "", tools.Abort(withheld.Err)
	}
	kind := transcript.KindQuestion
	if errors.Is(err, model.ErrEmptyReply) {
		kind = transcript.KindEmptyReply
	} else if err != nil {
		return "", err
	}
	a.journal.Add(transcript.Event{Kind: kind, Text: reply.Usage.Model, Usage: reply.Usage})
	if err := a.journal.Flush(); err != nil {
		return "", tools.Abort(err)
	}
	switch answer := strings.TrimSpace(reply.Message.Text); {
	case reply.Stop == model.StopRefusal:
		return "", fmt.Errorf("model %s refused to answer: %.300q", reply.Usage.Model, answer)
	case answer == "":
		return "", fmt.Errorf("model %s gave no answer: raise its max_tokens, or choose another", reply.Usage.Model)
	default:
		return answer, nil
	}
}

// clientsFor returns the model of these names. Without either, it returns the run's own and its fallbacks.
func (a *attempt) clientsFor(provider, name string) ([]*model.Client, error) {
	if provider == "" && name == "" {
		return a.resolved.models, nil
	}
	client, err := a.worker.models.Client(cmp.Or(provider, a.job.Provider), name)
	return []*model.Client{client}, err
}
