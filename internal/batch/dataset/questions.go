package dataset

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-fleet/drover/internal/batch/score"
	"github.com/drover-fleet/drover/internal/text/lazy"
	"github.com/drover-fleet/drover/internal/text/template"
)

// gsm8kEnd is the last line of a worked answer.
var gsm8kEnd = lazy.Regexp(`(?:^|\s)#### *(-?[\d.,]+)\s*$`)

func isGSM8K(f *fieldReader) bool {
	return gsm8kEnd().MatchString(template.Text(f.record[f.first("target", "answer")]))
}

func (f *fieldReader) gsm8k(row *Row) {
	row.Worked = f.text(f.take("target", "answer"))
	row.Targets, row.Usual = []string{strings.ReplaceAll(gsm8kEnd().FindStringSubmatch(row.Worked)[1], ",", "")}, score.Numeric
}

// mmlu reads the rows that Hugging Face publishes, whose answer counts from 0.
func (f *fieldReader) mmlu(row *Row) {
	if _, err := strconv.Atoi(f.word("answer")); err == nil && f.TargetAs == "" && (f.separator != 0 || f.record["answer"][0] != '"') {
		f.TargetAs = IndexFrom0
		if f.record["subject"] == nil {
			f.note("a number in answer is taken as an index from 0, as in MMLU: if it is not, give --target-as")
		}
	}
	f.plain(row)
}

func (f *fieldReader) mmluPro(row *Row) {
	row.Choices, f.TargetAs = f.choices("options"), IndexFrom0
	f.targets(row, f.take("target", "answer_index"))
	if letter := f.word("answer"); len(letter) == 1 && letter >= "A" && letter <= "Z" && f.record["target"] == nil && !slices.Contains(row.Targets, letter) {
		f.note("answer and answer_index name different choices, and answer_index is used: correct the one that is wrong")
	}
}

// inlineLabel starts a choice within a question of ARC's CSV files.
var inlineLabel = lazy.Regexp(`(?:^|\s)\(([A-E1-5])\) `)

// arc reads AI2's own rows, and Hugging Face's. Some label their choices 1 to 4, and all are shown with letters.
func (f *fieldReader) arc(row *Row) {
	f.unquote("choices")
	var labels, texts []string
	list := f.at("question.choices")
	if list == nil {
		list = f.record["choices"]
	}
	if list == nil {
		row.Prompt, labels, texts = splitInline(row.Prompt)
	} else if json.Unmarshal(template.Descend(list, []string{"label"}), &labels) != nil || json.Unmarshal(template.Descend(list, []string{"text"}), &texts) != nil {
		f.fail(`choices must give each its label and text, as {"label": ["A", "B"], "text": ["…", "…"]}`)
	}
	key := slices.Index(labels, f.word("answerkey"))
	if key < 0 || len(labels) != len(texts) {
		f.fail("the answerKey %.80q is none of the labels %.80q: correct it", f.word("answerkey"), labels)
		return
	}
	row.ID = cmp.Or(f.word("questionid"), row.ID)
	row.Choices, row.Targets, row.Usual = f.checkChoices(texts), []string{score.Letter(key)}, score.Choice
}

// splitInline takes the choices off the end of a question. They start at the last label that is a first one.
func splitInline(question string) (stem string, labels, texts []string) {
	stem = question
	for _, at := range slices.Backward(inlineLabel().FindAllStringSubmatchIndex(question, -1)) {
		label := question[at[2]:at[3]]
		labels, texts = slices.Insert(labels, 0, label), slices.Insert(texts, 0, strings.TrimSpace(stem[at[1]:]))
		stem = stem[:at[0]]
		if label == "A" || label == "1" {
			break
		}
	}
	return stem, labels, texts
}

var (
	bracketedLetter = lazy.Regexp(`^\([A-Z]\)$`)
	plainNumber     = lazy.Regexp(`^-?(?:\d+|\d{1,3}(?:,\d{3})+)(?:\.\d+)?$`)
)

// bbh reads an example of BIG-Bench Hard, whose authors compare what follows "the answer is".
func (f *fieldReader) bbh(row *Row) {
	target := f.word("target")
	row.Targets, f.request = []string{target}, `End your reply with "So the answer is", followed by the answer.`
	switch {
	case bracketedLetter().MatchString(target):
		row.Usual = score.Choice
	case plainNumber().MatchString(target):
		row.Usual = score.Numeric
	default:
		row.Usual = score.Answer
		if score.ChoicesIn(row.Prompt) != nil {
			f.note("the target " + strconv.Quote(target) + " is none of its row's options, so only an answer in those words passes, as in BBH's own scoring")
		}
	}
}

func isMATH(f *fieldReader) bool {
	return f.first("solution", "answer") != "" && f.first("check", "choices") == ""
}

// math reads a problem of MATH, whose answer is the last box of its solution. MATH-500 also gives it as a field.
func (f *fieldReader) math(row *Row) {
	row.ID, row.Usual, f.request = cmp.Or(f.word("unique_id"), row.ID), score.Math, `Put your final answer in \boxed{}.`
	solution := f.text("solution")
	boxed, _ := score.Boxed(solution)
	target := f.word(f.take("target", "answer"))
	if target == "" || target == strings.TrimSpace(solution) {
		target = boxed
	}
	if target == "" {
		f.fail(`the solution has no \boxed{} answer: add one, or name the field that has it with --field target=NAME`)
	}
	if target == boxed {
		row.Worked = solution
	}
	row.Targets = []string{target}
}
