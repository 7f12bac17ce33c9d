// Package clarify lets an agent ask the person who attends its run, or who answers later.
// Where there is none, a call fails at once.
package clarify

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-fleet/drover/tools"
	"github.com/drover-fleet/drover/transcript"
)

const (
	maxChoices   = 4
	maxQuestions = 5
)

// Toolset returns the toolset named clarify.
func Toolset() tools.Toolset {
	return tools.Toolset{
		Name:        "clarify",
		Description: "Ask the person in a chat, or in a job with --ask",
		Tools: []tools.Tool{tools.New(tools.Spec{
			Name:        "clarify",
			Description: "Ask the user, when the choice is theirs to make. They may answer in their own words. Never ask for a secret.",
			Kind:        tools.ReadOnly,
		}, clarify)},
	}
}

type question struct {
	Question    string   `json:"question,omitempty"`
	Choices     []string `json:"choices,omitempty" jsonschema:"At most 4"`
	MultiSelect bool     `json:"multi_select,omitempty"`
}

type arguments struct {
	question
	Questions []question `json:"questions,omitempty" jsonschema:"Up to 5, in place of question"`
}

type response struct {
	Question       string   `json:"question"`
	ChoicesOffered []string `json:"choices_offered"`
	// UserResponse is a string, or with multi_select a list of them.
	UserResponse any `json:"user_response"`
}

type result struct {
	*response
	Responses []response `json:"responses,omitempty"`
}

func clarify(ctx context.Context, call *tools.Call, args arguments) (r result, err error) {
	if call.Person == nil && call.Ask == nil {
		return r, errors.New("no one is here to answer: decide for yourself, and say in your result what you assumed")
	}
	questions := args.Questions
	if args.Question != "" || len(questions) == 0 {
		questions = slices.Insert(questions, 0, args.question)
	}
	if err := check(questions); err != nil {
		return r, err
	}
	for i, q := range questions {
		answer, err := q.ask(func(text string) (string, error) {
			if call.Person != nil {
				return call.Person.Ask(ctx, text, q.Choices)
			}
			answer, err := call.Ask(call, transcript.Question{ID: strconv.Itoa(i), Kind: transcript.Clarification, Text: text, Choices: q.Choices})
			return q.choiceOr(answer.Text), err
		})
		if err != nil {
			return r, err
		}
		r.Responses = append(r.Responses, response{q.Question, append([]string{}, q.Choices...), answer})
	}
	if len(args.Questions) == 0 {
		r = result{response: &r.Responses[0]}
	}
	return r, nil
}

func check(questions []question) error {
	if len(questions) > maxQuestions {
		return fmt.Errorf("ask at most %d questions at once", maxQuestions)
	}
	for _, q := range questions {
		switch {
		case strings.TrimSpace(q.Question) == "":
			return errors.New("the question is empty")
		case len(q.Choices) > maxChoices:
			return fmt.Errorf("offer at most %d choices: the user can always give another answer", maxChoices)
		}
	}
	return nil
}

// choiceOr returns the choice that an answer gives the number of, or else the answer.
func (q question) choiceOr(answer string) string {
	if n, _ := strconv.Atoi(answer); n >= 1 && n <= len(q.Choices) && !slices.Contains(q.Choices, answer) {
		return q.Choices[n-1]
	}
	return answer
}

func (q question) ask(put func(text string) (string, error)) (any, error) {
	if !q.MultiSelect || len(q.Choices) == 0 {
		return put(q.Question)
	}
	answer, err := put(q.Question + " (for several, give their numbers with commas)")
	picked := []string{}
	for word := range strings.FieldsSeq(strings.ReplaceAll(answer, ",", " ")) {
		n, _ := strconv.Atoi(word)
		if n < 1 || n > len(q.Choices) || slices.Contains(q.Choices, answer) {
			return []string{answer}, err
		}
		if !slices.Contains(picked, q.Choices[n-1]) {
			picked = append(picked, q.Choices[n-1])
		}
	}
	return picked, err
}
