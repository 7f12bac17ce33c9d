package cli

import (
	"bufio"
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/host/clock"
	"github.com/drover-fleet/drover/internal/text/display"
	"github.com/drover-fleet/drover/internal/wiring"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/transcript"
)

// parkPoll is the pause between looks at a run that has journaled its question, and is about to be parked.
const parkPoll = 50 * time.Millisecond

// questioner puts a watched run's questions to the person at the terminal. They can also be answered from elsewhere.
type questioner struct {
	*app
	session *session
	run     string
	// lines are read from the first question on, so that a run which asks nothing leaves the input alone.
	lines func() <-chan string
	// withdraw ends the question that is shown, and waits for that.
	withdraw func()
}

func (a *app) newQuestioner(s *session, run string) *questioner {
	return &questioner{app: a, session: s, run: run, withdraw: func() {}, lines: sync.OnceValue(func() <-chan string {
		lines := make(chan string)
		// A read of a terminal cannot be interrupted, so this ends with the process.
		go func() {
			defer close(lines)
			for typed := bufio.NewScanner(a.stdin); typed.Scan(); {
				lines <- strings.TrimSpace(typed.Text())
			}
		}()
		return lines
	})}
}

// see takes each of the run's events.
func (q *questioner) see(ctx context.Context, e transcript.Event) {
	q.withdraw()
	if e.Kind != transcript.KindAsked {
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	var asking sync.WaitGroup
	q.withdraw = func() {
		cancel()
		asking.Wait()
	}
	asking.Go(func() {
		if err := q.ask(ctx, *e.Question); err != nil && ctx.Err() == nil {
			q.warn("%v", err)
		}
	})
}

func (q *questioner) ask(ctx context.Context, question transcript.Question) error {
	for run := (queue.Run{}); run.Question == nil || run.Question.ID != question.ID; {
		if err := clock.Sleep(ctx, parkPoll); err != nil {
			return err
		}
		run, _ = q.session.Run(ctx, q.run) // The command that follows the run reports an outage.
	}
	fmt.Fprintln(q.stderr, "\n"+display.Printable(describeQuestion(question)))
	in := client.ApproveRequest{Question: question.ID, Author: wiring.UserName()}
	if !isTerminal(q.stdin) || !isTerminal(q.stderr) {
		fmt.Fprintln(q.stderr, "The run waits for:", queue.HowToAnswer(q.run, question))
		return nil
	}
	if question.Kind == transcript.Clarification {
		text, err := q.read(ctx, "Your answer: ")
		if err == nil {
			_, err = q.session.AnswerRun(ctx, q.run, client.AnswerRequest{ApproveRequest: in, Text: text})
		}
		return err
	}
	for {
		text, err := q.read(ctx, "Run it? (y, or n with a reason if you like): ")
		if err != nil {
			return err
		}
		word, reason, _ := strings.Cut(text, " ")
		switch word = strings.ToLower(strings.TrimRight(word, ",.:")); {
		case (word == "y" || word == "yes") && reason == "":
			_, err = q.session.ApproveRun(ctx, q.run, in)
			return err
		case word == "n" || word == "no":
			_, err = q.session.DenyRun(ctx, q.run, client.DenyRequest{ApproveRequest: in, Reason: reason})
			return err
		}
	}
}

// read returns the first line that is not empty. What was typed before the prompt is no answer to it.
func (q *questioner) read(ctx context.Context, prompt string) (string, error) {
	lines, typedAhead := q.lines(), time.After(parkPoll)
	for {
		select {
		case <-ctx.Done():
			return "", context.Cause(ctx)
		case <-typedAhead:
			typedAhead = nil
		case line, open := <-lines:
			switch {
			case !open:
				return "", fmt.Errorf("the input has ended, so %s goes on waiting: 'drover inbox' says how to answer it", q.run)
			case typedAhead != nil:
				continue
			case line != "":
				return line, nil
			}
		}
		fmt.Fprint(q.stderr, prompt)
	}
}
