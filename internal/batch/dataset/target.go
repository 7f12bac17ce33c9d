package dataset

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-fleet/drover/internal/batch/score"
	"github.com/drover-fleet/drover/internal/text/lazy"
	"github.com/drover-fleet/drover/internal/text/template"
)

const quotedItem = `"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'`

var (
	listItem    = lazy.Regexp(quotedItem)
	listOfTexts = lazy.Regexp(`^\[\s*(?:(?:` + quotedItem + `)\s*,?\s*)+\]$`)
	// oneComma matches a number such as 1,234, whose comma may mark thousands or decimals.
	oneComma = lazy.Regexp(`^[^\d,.]*\d{1,3},\d{3}[^\d]*$`)
	// oneDot matches a number such as 1.234, whose dot may do the same.
	oneDot       = lazy.Regexp(`^-?[1-9]\d{0,2}\.\d{3}$`)
	formulaError = lazy.Regexp(`^#(?:N/A|NAME\?|(?:REF|VALUE|DIV/0|NUM|NULL)!)$`)
)

// ScoredBy returns the row's own scorer, or else the given one, or else the one that suits the row.
func (r Row) ScoredBy(given score.Match) score.Match {
	usual := r.Usual
	if r.Rubric != "" {
		usual = score.Judge
	}
	scorer := cmp.Or(r.Scorer, given, usual, score.Exact)
	// Almost any reply contains a given letter.
	if scorer == score.Contains && r.Usual == score.Choice {
		return score.Choice
	}
	return scorer
}

// Key returns what the scorer compares an answer with.
func (r Row) Key(scorer score.Match) score.Key {
	key := score.Key{Targets: r.Targets, Choices: r.Choices}
	switch scorer {
	case score.Exact, score.Contains:
		if r.ListCell != "" {
			key.Targets = append(slices.Clone(r.Targets), r.ListCell)
		}
	case score.Choice, score.AllChoices:
		if key.Choices == nil {
			key.Choices = score.ChoicesIn(r.Prompt)
		}
	}
	return key
}

// ValidateTargets says why the scorer that the row gets might not accept the right answer.
func (r Row) ValidateTargets(given score.Match) error {
	scorer := r.ScoredBy(given)
	withComma := slices.IndexFunc(r.Targets, oneComma().MatchString)
	switch {
	case r.Check != nil:
		return nil
	case withComma >= 0 && r.decimalComma && scorer == score.Numeric:
		target := r.Targets[withComma]
		return fmt.Errorf("in a table with semicolons, the comma of the target %.80q may be a decimal one: write it as %.80s or %.80s",
			target, strings.Replace(target, ",", "", 1), strings.Replace(target, ",", ".", 1))
	case r.Rubric != "" && r.Targets == nil && scorer != score.Judge:
		return fmt.Errorf("the row has a rubric and no target, which the scorer %s needs: use --scorer judge", scorer)
	// Inspect wants all the letters of such a list, and a list of other targets accepts any.
	case scorer == score.Choice && cmp.Or(r.Scorer, given) == "" && slices.ContainsFunc(r.Targets, func(t string) bool { return t != r.Targets[0] }):
		return fmt.Errorf("the target %.80q is ambiguous: add --scorer choice if any one of them is right, or --scorer all-choices if all must be given", r.Targets)
	}
	return scorer.Validate(r.Key(scorer))
}

// RightAnswer returns a reply that should pass, for the oracle. A pattern has none.
func (r Row) RightAnswer(scorer score.Match) (reply string, known bool) {
	switch {
	case r.Targets == nil || scorer == score.Pattern:
		return "", false
	case r.Worked != "" && scorer == r.Usual:
		return r.Worked, true
	case scorer == score.AllChoices:
		return strings.Join(r.Targets, ", "), true
	case scorer == score.Math:
		return `\boxed{` + r.Targets[0] + "}", true
	}
	return r.Targets[0], true
}

var bareLetter = lazy.Regexp(`^\(?[A-Z]\)?$`)

// listsItsChoices reports whether the target is the letter of an option in the prompt, as in BBH.
func (r Row) listsItsChoices() bool {
	if len(r.Targets) != 1 || !bareLetter().MatchString(r.Targets[0]) {
		return false
	}
	key := r.Key(score.Choice)
	return key.Choices != nil && score.Choice.Validate(key) == nil
}

// targets reads the field of that name. Among choices, each target becomes a letter.
func (f *fieldReader) targets(row *Row, name string) {
	// A check may take a target of any shape.
	if row.Check != nil && name != "" {
		row.Targets = []string{template.Text(f.record[name])}
		return
	}
	values := f.values(name)
	if items := f.listInCell(name); items != nil {
		values, row.ListCell = nil, f.word(name)
		for _, item := range items {
			quoted, _ := json.Marshal(item) // A string can always be encoded.
			values = append(values, quoted)
		}
	}
	isPattern := strings.EqualFold(f.word("scorer"), string(score.Pattern))
	for _, value := range values {
		target := strings.TrimSpace(f.scalar(name, value))
		if target == "" {
			continue
		}
		switch {
		case f.separator == ';' && oneDot().MatchString(target):
			f.note("a dot in a target is read as a decimal point, though the table has semicolons: if it marks thousands, remove it")
		case f.separator != 0 && formulaError().MatchString(target):
			f.note(fmt.Sprintf("the target %s is what a spreadsheet shows for a formula that failed: put the answer in its place", target))
		}
		if row.Choices != nil && !isPattern {
			target = f.letter(target, value[0] == '"' && (f.separator == 0 || row.ListCell != ""), row.Choices)
		}
		row.Targets = append(row.Targets, target)
	}
	if row.Choices != nil || row.listsItsChoices() {
		row.Usual = score.Choice
	}
	row.decimalComma = f.separator == ';'
}

// listInCell reads a table's cell that holds texts as JSON or Python lists them.
func (f *fieldReader) listInCell(name string) (items []string) {
	if value := f.record[name]; f.separator == 0 || value == nil || value[0] != '"' || !listOfTexts().MatchString(f.word(name)) {
		return nil
	}
	requote := strings.NewReplacer(`\\`, `\\`, `\"`, `\"`, `\'`, `'`, `\/`, `/`, `"`, `\"`)
	for _, quoted := range listItem().FindAllString(f.word(name), -1) {
		inner := quoted[1 : len(quoted)-1]
		item, err := strconv.Unquote(`"` + requote.Replace(inner) + `"`)
		if err != nil {
			item = inner // It has an unknown escape, such as a pattern's \d.
		}
		items = append(items, item)
	}
	return items
}
