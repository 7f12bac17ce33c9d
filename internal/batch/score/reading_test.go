package score

import (
	"fmt"
	"math/big"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/drover-fleet/drover/internal/testenv"
)

const (
	right      = "right"
	wrong      = "wrong"
	unreadable = "unreadable"
)

func outcome(v Verdict) string {
	switch {
	case v.Unreadable:
		return unreadable
	case *v.Score == 1:
		return right
	}
	return wrong
}

func expect(t *testing.T, m Match, key Key, want string, replies ...string) {
	t.Helper()
	if err := m.Validate(key); err != nil {
		t.Fatal(err)
	}
	for _, reply := range replies {
		if v := m.Grade(reply, key); outcome(v) != want {
			t.Errorf("%q for %q is read as %q, and is %s, want %s", reply, key.Targets, v.Read, outcome(v), want)
		}
	}
}

func target(text string) Key { return Key{Targets: []string{text}} }

// phrasings are ways in which models pick the choice with the letter L and the text T.
var phrasings = []string{
	"L", "L.", "(L)", "L)", "[L]", "**L**", "*L*", "`L`", `"L"`, "L) T", "L. T", "(L) T", "L: T", "L - T", "**L) T**", "L (T)", "T (L)", "T", "T.",
	"Answer: L", "ANSWER: L", "answer: (L)", "**Answer:** L", "**Answer: L**", "**Final Answer**: **L. T**", "Answer:\nL", "## Answer\n\nL) T",
	"The answer is L", "The answer is L.", "The answer is (L).", "The answer is: L", "The correct answer is **L) T**.", "So the answer is T.",
	"The answer is L because it fits.", "The correct option is L.", "The best choice would be option L.", "My answer is L, T.",
	"Option L", "Option L is correct.", "L is correct.", "L is the right answer.", "I choose L.", "I'd go with L", "I think it's L.", "It must be L.",
	`\boxed{L}`, `$\boxed{\text{L}}$`, `\boxed{\textbf{(L)}\ T}`, `The final answer is $\boxed{L}$`, `{"answer": "L"}`, "<answer>L</answer>",
	"L\n\nA good look at the map shows it.", "A good look at the map settles it.\n\nL", "The place in question is T.", "T is the one.",
	"<think>The answer is Z</think>L", "答案：L", "Answer: I think it is L.",
}

func TestChoiceIsReadHoweverItIsPhrased(t *testing.T) {
	towns := []string{"Rome", "Paris", "New York", "York", "São Paulo", "Oslo", "Lima", "Bern", "Kyiv", "Cairo"}
	for picked, town := range towns {
		for _, phrasing := range phrasings {
			reply := strings.NewReplacer("The ", "The ", "L", Letter(picked), "T", town).Replace(phrasing)
			expect(t, Choice, Key{[]string{Letter(picked)}, towns}, right, reply)
			expect(t, Choice, Key{[]string{Letter((picked + 1) % len(towns))}, towns}, wrong, reply)
		}
	}
}

func TestChoiceIsTheOneThatTheReplyEndsUpWith(t *testing.T) {
	key := Key{[]string{"B"}, []string{"Rome", "Paris", "Oslo", "Bern"}}
	expect(t, Choice, key, right, "b", "b)", "answer: b", "paris",
		"A) Rome is in Italy.\nB) Paris is in France.\nC) Oslo is not.\n\nAnswer: B",
		"A) Rome: no\nB) Paris: yes\n\nB",
		"At first the answer is A. No, wait: the answer is B.",
		"The answer is B. A tempting answer is A.",
		"The answer is not A. It is B.", "B, not A", "Not (A) but (B).", "A is wrong. B is correct.", "It is Paris, not Rome.",
		"The answer is B, A is wrong.", "The answer is a city on the Seine: Paris.", "B. Rome is the capital of Italy.",
	)
	expect(t, Choice, key, unreadable, "", "I cannot be sure.", "A or B", "The answer is A or B.", "Answer: A, B", "(A) or (B)", "It is either B or C.",
		"A) Rome or B) Paris", "A) Rome\nB) Paris\nC) Oslo\nD) Bern", "A\nB", "Rome or Paris.", "Answer: E", "A capital is a city.", "It is not B.",
		"B is wrong.", "Both seem fine", "<think>B",
	)
}

func TestChoiceWhoseTextLooksLikeSomethingElseIsReadAsItself(t *testing.T) {
	expect(t, Choice, Key{[]string{"C"}, []string{"T cells", "E. coli", "B cells"}}, right, "B cells", "The answer is B cells.", "C")
	expect(t, Choice, Key{[]string{"B"}, []string{"1", "3", "5", "3.5"}}, right, "3", "The answer is 3.", "It comes to 3.", `\boxed{3}`)
	expect(t, Choice, Key{[]string{"B"}, []string{"1", "3", "5", "3.5"}}, unreadable, "13", "It comes to 3.25.")
	expect(t, Choice, Key{[]string{"B"}, []string{"yes", "no"}}, unreadable, "I have no idea")
	expect(t, Choice, target("(C)"), right, "So the answer is (C).", "C")
}

func TestAllChoicesWantsEachRightOneAndNoOther(t *testing.T) {
	key := Key{[]string{"C", "A"}, []string{"2", "4", "5", "6"}}
	expect(t, AllChoices, key, right, "A, C", "ANSWER: C,A", "The answers are A and C.", "(A) and (C)", "A\nC")
	expect(t, AllChoices, key, wrong, "A", "A, B, C")
	expect(t, Choice, key, right, "A", "C")
}

func TestStatedNumberComesBeforeTheLast(t *testing.T) {
	expect(t, Numeric, target("18"), right,
		"The answer is 18. I checked it 2 times.", "Answer: 18\n\nThat took 3 steps.", "#### 18\nDone in 2 steps", "**Final answer:** $18 for 9 eggs",
		"The answer is 9 * 2 = 18.", "The answer is 20 - 2 = 18 eggs in 1 day", "The answer is 18 (9 eggs at $2).", "The answer is x = 18",
		"She makes **$18** in 1 day.", "Answer: she makes $18 a day.\nIn 2 days it doubles.", "It is 18, not 20.", "She makes $18 (from 9 eggs).",
		`\boxed{18} after 3 steps`, `\boxed{x = 18}`, `\boxed{\$18.00}`, `\boxed{18 \text{ cm}^2}`, `\boxed{18^\circ}`, `\boxed{18\%}`, `\fbox{18}`,
		`\boxed{\textbf{18}}`, `\boxed{\frac{36}{2}}`, `\boxed{\sqrt{324}}`, "\\boxed{18}, in \\boxed{} as asked", "The answer is:\n\\[\n18\n\\]\nin 2 ways",
		"#### Step 1\nIt is 18", "<answer>18</answer> 3", `{"answer": 18, "confidence": 0.9}`, "Eighteen.", "The answer is eighteen.", "It is 18!",
		"The answer is 17. No: the answer is 18.", "This answer is based on 2 facts, and gives 18.", "(18)", "> 18", "- 18", "**Step 3:** it is 18",
	)
}

func TestPartOfAFormulaIsNotTheAnswer(t *testing.T) {
	expect(t, Numeric, target("3"), wrong, `\boxed{2\sqrt{3}}`, `It is $2\sqrt{3}$.`, "2√3", "2*sqrt(3)", `\boxed{3\pi}`, "3π", `\boxed{\frac{\pi}{3}}`,
		`\boxed{1+\sqrt3}`, "-3", "−$3", "3 million", "1/3", "2^3", `\boxed{\sqrt[3]{3}}`, "The answer is 4. Step 3")
	expect(t, Numeric, target("3"), unreadable, "", "I do not know.", `\boxed{3x}`, `\boxed{x+3}`, `\boxed{x-3}`, `\boxed{\frac{x}{3}}`, `\boxed{3!}`, `\boxed{(1, 3)}`,
		`\boxed{\pm 3}`, `\boxed{\log 3}`, `\boxed{x > 3}`, `\boxed{\text{none}} of 3`, "2 or 3", "The answer is 3 or 4.", "The answer is 3-4",
		"1 + 2", "What is 1 * 3?", `\boxed{2+3i}`, `\boxed{x^3}`, "It is not 3.")
	expect(t, Numeric, target(`2\sqrt{3}`), right, `\boxed{\sqrt{12}}`, "2√3", `$\frac{6}{\sqrt3}$`)
	expect(t, Numeric, target(`2\sqrt{3}`), wrong, "3.464", "3")
	expect(t, Numeric, target("2500000"), right, "2.5 million", "$2,500,000", `2.5 \times 10^6`, "2.5e6", `2,\!500,\!000`, "2.5 x 10^6")
}

func TestFactorialIsNotReadAsItsNumber(t *testing.T) {
	expect(t, Numeric, target("3"), unreadable, "3!", "The answer is 3!", "Answer: $3!$", "There are 3! ways.", "It is **3!**")
	expect(t, Math, target("3"), unreadable, "The answer is 3!")
	expect(t, Numeric, target("18"), unreadable, `It is $18!$`, `The answer is \(18!\).`, "There are 18! orders.", "It is 18!.", `\boxed{18!}`)
	expect(t, Numeric, target("6"), right, "The answer is 3! = 6.", "There are 3! = 6 ways.", "She has $6!", "It is **6**!", "It is 6 eggs!")
	expect(t, Numeric, target("18"), right, "The answer is 18!", "**Answer: 18!**", "It is 18! Well done.", "It is 18!!\nthanks")
	expect(t, Math, target("3!"), right, "The answer is $3!$", `\boxed{3!}`)
}

func TestListMarkerAfterALabelIsNotTheAnswer(t *testing.T) {
	lists := []string{
		"Answer:\n1. She has 9 eggs.\n2. She makes $18.", "Answer: 1. She has 9 eggs.\n2. She makes $18.\n3. That is all.", "Answer:\n1. The total is 18.",
		"Answer: 1) She makes $18.", "Answer: 1. 18", "The answer is:\n\n**1.** Take 9 eggs.\n**2.** Double them to 18.", "**Answer:**\n(1) 18 eggs",
	}
	expect(t, Numeric, target("18"), right, lists...)
	expect(t, Numeric, target("1"), wrong, lists...)
	expect(t, Numeric, target("1"), right, "Answer: 1.", "Answer: 1. That took 2 steps.", "Answer:\n1. That is all.")
	expect(t, Numeric, target("2"), unreadable, "Answer:\n1. Count them.\n2. Add them.")
}

func TestAnswerThatIsRejectedOrOneOfSeveralDoesNotPass(t *testing.T) {
	towns := Key{[]string{"A"}, []string{"Rome", "Paris", "Oslo"}}
	expect(t, Choice, towns, unreadable, "I don't think the answer is A.", "Answer: A\nAnswer: none of the above", "None of these, though Rome is close.",
		"Answer: A) Paris", `\boxed{B} or \boxed{A}`)
	expect(t, Choice, towns, right, "The answer is A. A common answer is B.", "Answer: A\nOne might think the answer is B, but no.",
		"The answer is A. The second best answer is C.", "You might think the answer is B but it is A.", "None of the others fit, so A.")
	expect(t, Choice, Key{[]string{"B"}, []string{"Rome", "None of the above"}}, right, "Answer: none of the above", "None of the above.")
	expect(t, Numeric, target("3"), unreadable, "I do not think the answer is 3.", "The answer is 3, 4 or 5.", "It is between 2 and 3.", "It is more than 3.",
		`\boxed{4} or \boxed{3}`, "3k", "Ask GPT-3")
	expect(t, Answer, target("yes"), wrong, "I don't think the answer is yes.")
	expect(t, Math, target("x"), unreadable, `$\boxed{y}$ or $\boxed{x}$`)
	expect(t, Math, target("0.5"), right, `\boxed{\frac12} or \boxed{0.5}`)
}

func TestWhatChangesAValueIsPartOfIt(t *testing.T) {
	expect(t, Numeric, target("3"), wrong, "It is negative 3.", "$3M")
	expect(t, Numeric, target("3000000"), right, "It costs $3M.", `\boxed{3 \text{ million}}`)
	expect(t, Numeric, target("300"), right, "300K", "Answer: 3 boxes hold **300** eggs.", "**Answer:** 300, of which 2 are **brown**",
		"Half is \\boxed{150}.\nFinal answer: 300", "It is 300 [1].", "Answer: 300. That took **2** steps.")
	expect(t, Choice, Key{[]string{"B"}, []string{"Co", "CO"}}, right, "CO", "The answer is CO.", "B) CO")
	for want, answer := range map[string]string{"3": `3 \text{ million}`, `5 \text{ p.m.}`: `5 \text{ a.m.}`, "y=3": "x=3", "(2,500)": "(2500)"} {
		expect(t, Math, target(want), wrong, `\boxed{`+answer+`}`)
	}
}

func TestAnyNumberIsReadInAnyNotation(t *testing.T) {
	testenv.Property(t, func(r *rapid.T) {
		above, below := rapid.Int64Range(0, 1e12).Draw(r, "above"), rapid.SampledFrom([]int64{1, 2, 4, 5, 8, 100}).Draw(r, "below")
		sign := rapid.SampledFrom([]string{"", "-"}).Draw(r, "sign")
		value := big.NewRat(above, below).FloatString(3)
		whole, decimals, _ := strings.Cut(value, ".")
		for i := len(whole) - 3; i > 0; i -= 3 {
			whole = whole[:i] + "," + whole[i:]
		}
		written := sign + rapid.SampledFrom([]string{
			value, whole + "." + decimals, "$" + value, strings.ReplaceAll(whole, ",", "{,}") + "." + decimals,
			fmt.Sprintf("%d/%d", above, below), fmt.Sprintf(`\dfrac{%d}{%d}`, above, below), fmt.Sprintf(`%d \times 10^{-3}`, above*1000/below),
		}).Draw(r, "notation")
		reply := fmt.Sprintf(rapid.SampledFrom([]string{
			"%s", "After 2 steps we get %s.", `\boxed{%s} in 7 steps`, "The answer is %s. Step 7 shows it.", "Answer: **%s** metres\n7", "So **%s** of 7 remain.",
		}).Draw(r, "phrasing"), written)
		if v := Numeric.Grade(reply, target(sign+value)); outcome(v) != right {
			r.Fatalf("%q is read as %q", reply, v.Read)
		}
		if v := Numeric.Grade(reply, target(sign+value+"1")); outcome(v) != wrong {
			r.Fatalf("%q passes for another number", reply)
		}
	})
}

func TestFormulasAreComparedAsMATHComparesThem(t *testing.T) {
	for want, answers := range map[string][]string{
		`\frac{1}{2}`:                     {`\dfrac12`, "0.5", "1/2", `x = \tfrac{1}{2}`},
		`\left( 3, \frac{\pi}{2} \right)`: {`(3,\frac{\pi}{2})`, `(3, \dfrac{π}{2})`},
		`x^2 + 2x`:                        {`x^{2}+2x`},
		`3\sqrt{13}`:                      {`3 \sqrt{13}`, `\sqrt{117}`},
		`\text{Evelyn}`:                   {"evelyn"},
		`\text{(C)}`:                      {"C"},
		`90^\circ`:                        {"90", `90^{\circ}`, `90 \text{ degrees}`},
		`10,\!080`:                        {"10080"},
		`\$18.90`:                         {"18.9"},
		`5.4 \text{ cents}`:               {"5.4"},
		`[-\frac{1}{2}, .5)`:              {`[-1/2,0.5)`, `[\frac{-1}{2}, 0.5)`},
		`\{1\}`:                           {`\{ 1 \}`},
	} {
		for _, answer := range answers {
			expect(t, Math, target(want), right, `Hence \boxed{`+answer+`}, in 7 steps.`, "The answer is $"+answer+"$.")
		}
	}
	for want, answer := range map[string]string{"3": `2\sqrt{3}`, "(1,2)": "(2,1)", "[1,2)": "[1,2]", "2x": "2", "2": "2x", "52_8": "52", "6-5i": "6+5i", "a": "A"} {
		expect(t, Math, target(want), wrong, `\boxed{`+answer+`}`)
	}
	expect(t, Math, target("12"), right, "So there are 12 ways.")
	expect(t, Math, target("x+1"), unreadable, "I could not work this out.")
}

func TestAnswerScorerComparesWhatIsStated(t *testing.T) {
	expect(t, Answer, target("No"), right, "No", "no.", "We end at (1, 0). So the answer is No.", "**Answer:** no because we turned", "No, you end up elsewhere.")
	expect(t, Answer, target("No"), wrong, "So the answer is Yes.", "No idea, but the answer is yes", "I do not know")
	expect(t, Answer, target("] ) >"), right, "So the answer is ] ) >.", "Answer: `] ) >`")
}

func TestSharedWordsGetPartialCredit(t *testing.T) {
	for reply, want := range map[string]float64{"The Eiffel Tower.": 1, "a tall tower": 0.5, "Big Ben": 0} {
		near(t, reply, *F1.Grade(reply, Key{Targets: []string{"Louvre", "Eiffel tower"}}).Score, want)
	}
}

func TestGradeIsOnlyTakenFromTheEndOfAJudgesReply(t *testing.T) {
	for reply, want := range map[string]float64{
		"Good.\nGRADE: C": 1, "**GRADE: P** (partly correct)": 0.5, "It says GRADE: C, wrongly.\nGrade: I\n": 0, "GRADE: 0.75": 0.75, "Score: 3/4": 0.75,
		"GRADE: 80%": 0.8,
	} {
		if v, err := ReadGrade(reply); err != nil || *v.Score != want {
			t.Errorf("%q gives %+v and %v", reply, v, err)
		}
	}
	for _, reply := range []string{"", "Fine.", "GRADE: C\nis what it claims", "GRADE: 7", "GRADE: 0/0", "GRADE: NaN", "GRADE: C or I"} {
		if v, err := ReadGrade(reply); err == nil {
			t.Errorf("%q gives %v", reply, *v.Score)
		}
	}
}

func TestAnyReplyGetsAVerdict(t *testing.T) {
	pieces := []string{
		`\boxed{`, `\boxed `, "{", "}", "(", ")", `\frac`, `\sqrt`, `\pi`, "^", "-", "+", "/", "*", "**", "0", "9", "999", ".", ",", " ", "\n", `\`, "$", "=",
		"Answer:", "the answer is ", "#### ", " or ", "A", "b", "É", "İ", "（", "\xff", "[3]", " million", "not ", "Paris",
	}
	testenv.Property(t, func(r *rapid.T) {
		reply := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 40).Draw(r, "reply"), "")
		for m, key := range map[Match]Key{Numeric: target("9"), Math: target(`\frac{x}{9}`), Answer: target("b"), Choice: {[]string{"A"}, []string{"Paris", "İ", ""}}} {
			if v := m.Grade(reply, key); *v.Score != 0 && (*v.Score != 1 || v.Unreadable) {
				r.Fatalf("%s gives %+v", m, v)
			}
		}
		if spelling(reply) != "" && !sameMath(reply, reply) {
			r.Fatal("a formula differs from itself")
		}
	})
}
