package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/text/display"
	"github.com/drover-fleet/drover/internal/wiring"
	"github.com/drover-fleet/drover/kanban"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/transcript"
)

func (a *app) runsSendCommand() *cobra.Command {
	var in client.MessageRequest
	cmd := a.aboutRun("send", "Steer a run that is under way, or follow up one that has ended", func(ctx context.Context, s *session, run queue.Run) error {
		in.Author = wiring.UserName()
		sent, err := s.SendToRun(ctx, run.ID, in)
		if err != nil {
			return err
		}
		a.warnIfUnserved(ctx, s, sent)
		if sent.FollowUps > run.FollowUps {
			return a.print(sent, fmt.Sprintf("%s goes on: 'drover runs wait %[1]s' prints its answer", run.ID))
		}
		return a.print(sent, "Sent to "+run.ID)
	})
	cmd.Flags().StringVar(&in.Key, "key", "", "make a repeated command with this `KEY` send nothing")
	return a.withText(cmd, &in.Text)
}

// withText gives a command about a run a second argument. For -, that is read from standard input.
func (a *app) withText(cmd *cobra.Command, text *string) *cobra.Command {
	cmd.Use, cmd.Args = cmd.Use+" TEXT", takes(2, 2)
	cmd.PreRunE = func(cmd *cobra.Command, args []string) error {
		read, err := a.readPrompt(cmd.Context(), args[1:])
		*text = strings.TrimRight(read, "\n")
		return err
	}
	return cmd
}

// answering is a command that answers a run's question.
func (a *app) answering(name, short, done string, in *client.ApproveRequest, send func(context.Context, *session, string) (queue.Run, error)) *cobra.Command {
	cmd := a.aboutRun(name, short, func(ctx context.Context, s *session, run queue.Run) error {
		in.Author = wiring.UserName()
		// The answer is for the question that is shown below, even if the run asks another meanwhile.
		if in.Question == "" && run.Question != nil {
			in.Question = run.Question.ID
		}
		answered, err := send(ctx, s, run.ID)
		if err != nil {
			return err
		}
		a.warnIfUnserved(ctx, s, answered)
		if run.Question == nil {
			return a.print(answered, done)
		}
		return a.print(answered, done+": "+display.OneLine(run.Question.Text, 200))
	})
	cmd.Flags().StringVar(&in.Question, "question", "", "answer only the question of this `ID`")
	return cmd
}

func (a *app) runsApproveCommand() *cobra.Command {
	var in client.ApproveRequest
	return a.answering("approve", "Let the command run that a run waits with", "Approved", &in, func(ctx context.Context, s *session, id string) (queue.Run, error) {
		return s.ApproveRun(ctx, id, in)
	})
}

func (a *app) runsDenyCommand() *cobra.Command {
	var in client.DenyRequest
	cmd := a.answering("deny", "Have a run go on without the command that it waits with", "Denied", &in.ApproveRequest, func(ctx context.Context, s *session, id string) (queue.Run, error) {
		return s.DenyRun(ctx, id, in)
	})
	cmd.Flags().StringVar(&in.Reason, "reason", "", "tell the agent this `TEXT`")
	return cmd
}

func (a *app) runsAnswerCommand() *cobra.Command {
	var in client.AnswerRequest
	cmd := a.answering("answer", "Reply to a run's question", "Answered the question", &in.ApproveRequest, func(ctx context.Context, s *session, id string) (queue.Run, error) {
		return s.AnswerRun(ctx, id, in)
	})
	return a.withText(cmd, &in.Text)
}

func (a *app) inboxCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "inbox",
		GroupID: groupWork,
		Short:   "List all that waits for a person, among runs and on every board",
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withFleet(cmd.Context(), wiring.AnyStore, func(s *session) error {
				inbox, err := s.Inbox(cmd.Context())
				if err != nil {
					return err
				}
				var entries []string
				for _, run := range inbox.Runs {
					entries = append(entries, describeAskingRun(run))
				}
				for _, card := range inbox.Cards {
					entries = append(entries, describeWaitingCard(card))
				}
				if len(entries) == 0 {
					return a.print(inbox, "Nothing waits for a person.")
				}
				return a.print(inbox, display.Printable(joinSome("\n\n", entries...)))
			})
		},
	}
}

func describeMail(run queue.Run) string {
	switch {
	case !run.HasMail:
		return ""
	case run.State.Final():
		return "a message to it has not been read, and arrives if the run is retried or followed up"
	}
	return "a message to it has not been read yet"
}

func describeAskingRun(run queue.Run) string {
	heading := fmt.Sprintf("%s, asked %s: %s", run.ID, display.Ago(*run.WaitingSince), display.OneLine(run.Job.Prompt, 60))
	next := queue.HowToAnswer(run.ID, *run.Question)
	if run.Question.Kind == transcript.Approval {
		next += ", or deny"
	}
	return indented(heading, describeQuestion(*run.Question), "→ "+next)
}

func describeWaitingCard(card kanban.Card) string {
	next := "drover kanban unblock " + card.ID + " --comment TEXT"
	if card.Status == kanban.Review {
		next = fmt.Sprintf("drover kanban complete %s, or request-changes %[1]s REASON", card.ID)
	}
	heading := fmt.Sprintf("%s, %s on the board %s: %s", card.ID, card.Status, card.Board, display.OneLine(card.Title, 60))
	return indented(heading, display.FirstLines(card.Waiting, 5), "→ "+next)
}

func indented(heading string, lines ...string) string {
	return strings.ReplaceAll(heading+"\n"+joinSome("\n", lines...), "\n", "\n  ")
}

// describeQuestion never shortens a command, since all of it is what a person approves.
func describeQuestion(q transcript.Question) string {
	if q.Kind == transcript.Approval {
		return fmt.Sprintf("$ %s\nThis command %s.", q.Text, q.Reason)
	}
	text := q.Text
	for i, choice := range q.Choices {
		text += fmt.Sprintf("\n%d. %s", i+1, choice)
	}
	return text
}

func describeAnswer(answer transcript.Answer, kind transcript.QuestionKind) string {
	verb := "answered"
	if answer.Approved {
		verb = "approved it"
	} else if kind == transcript.Approval {
		verb = "denied it"
	}
	return joinSome(": ", answer.By+" "+verb, answer.Text)
}
