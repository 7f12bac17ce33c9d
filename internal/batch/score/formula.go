package score

import (
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/drover-fleet/drover/internal/text/lazy"
)

// A quantity is the value of a formula.
type quantity struct {
	// exact is nil if a root or π is involved, and then rough holds the value.
	exact *big.Rat
	rough float64
	// void marks what has no value, such as 1/0, and arithmetic that is left undone,
	// such as 17*23: a reply that repeats the question has not answered it.
	void bool
}

// mostBits bounds the work for a number such as 9^999^999.
const mostBits = 1 << 14

func exactly(r *big.Rat) quantity {
	return quantity{exact: r, void: r.Num().BitLen()+r.Denom().BitLen() > mostBits}
}

func roughly(f float64) quantity { return quantity{rough: f, void: math.IsNaN(f) || math.IsInf(f, 0)} }

func (q quantity) float() float64 {
	if q.exact == nil {
		return q.rough
	}
	f, _ := q.exact.Float64()
	return f
}

// equals allows only for rounding in our own arithmetic, so 3.464 is not 2√3.
func (q quantity) equals(other quantity) bool {
	switch {
	case q.void || other.void:
		return false
	case q.exact != nil && other.exact != nil:
		return q.exact.Cmp(other.exact) == 0
	}
	return math.Abs(q.float()-other.float()) <= 1e-13*min(math.Abs(q.float()), math.Abs(other.float()))
}

func (q quantity) with(operator byte, other quantity) quantity {
	switch {
	case q.void || other.void, operator == '/' && other.exact != nil && other.exact.Sign() == 0:
		return quantity{void: true}
	case q.exact != nil && other.exact != nil:
		exact := map[byte]func(z, x, y *big.Rat) *big.Rat{'+': (*big.Rat).Add, '*': (*big.Rat).Mul, '/': (*big.Rat).Quo}
		return exactly(exact[operator](new(big.Rat), q.exact, other.exact))
	case operator == '+':
		return roughly(q.float() + other.float())
	case operator == '*':
		return roughly(q.float() * other.float())
	}
	return roughly(q.float() / other.float())
}

func (q quantity) times(n int64) quantity { return q.with('*', exactly(big.NewRat(n, 1))) }

func (q quantity) raise(power quantity) quantity {
	switch {
	case q.void || power.void:
		return quantity{void: true}
	case q.exact == nil || power.exact == nil || !power.exact.IsInt():
		return roughly(math.Pow(q.float(), power.float()))
	case math.Abs(power.float())*float64(q.exact.Num().BitLen()+q.exact.Denom().BitLen()) > mostBits:
		return quantity{void: true}
	}
	n := new(big.Int).Abs(power.exact.Num())
	raised := exactly(new(big.Rat).SetFrac(new(big.Int).Exp(q.exact.Num(), n, nil), new(big.Int).Exp(q.exact.Denom(), n, nil)))
	if power.exact.Sign() < 0 {
		return exactly(big.NewRat(1, 1)).with('/', raised)
	}
	return raised
}

const decimal = `(?:(?:\d{1,3}(?:(?:,\d{3})+|(?: \d{3})+)\b|\d+)(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d{1,3}\b)?`

var (
	decimalToken = lazy.Regexp(`^` + decimal)
	mixedToken   = lazy.Regexp(`^(\d+)(?: (\d{1,2})/(\d{1,2})\b| ?\\frac *(?:\{(\d+)\}|(\d)) *(?:\{(\d+)\}|(\d)))`)
	timesToken   = lazy.Regexp(`^ *(?:\\times|\\cdot|\*) *`)
	tenToken     = lazy.Regexp(`^ *(?:\\times|\\cdot|[x*]) *(10 *\^)`)
	overToken    = lazy.Regexp(`^ ?/ ?`)
	plusToken    = lazy.Regexp(`^ *[-+] *`)
	besideToken  = lazy.Regexp(`^(?: ?(\\sqrt|\\pi\b|\\frac)|(\())`)
	degreeToken  = lazy.Regexp(`^\[(\d{1,2})\]`)
	scaleToken   = lazy.Regexp(`(?i)^ (thousand|million|billion|trillion)\b`)

	scales = map[string]int64{"thousand": 1e3, "million": 1e6, "billion": 1e9, "trillion": 1e12}
)

// A formula reads the longest value at the start of its text. Each method leaves
// the text as it was if it finds none.
type formula struct {
	text  string
	depth int
}

func (f *formula) take(prefix string) bool {
	var found bool
	f.text, found = strings.CutPrefix(f.text, prefix)
	return found
}

// after reads an operand behind the next n bytes, which are its operator.
func (f *formula) after(n int, operand func() (quantity, bool)) (quantity, bool) {
	before := f.text
	f.text = f.text[n:]
	q, ok := operand()
	if !ok {
		f.text = before
	}
	return q, ok
}

func (f *formula) sum() (quantity, bool) {
	total, ok := f.product()
	for ok {
		before, operator := f.text, plusToken().FindString(f.text)
		if operator == "" {
			break
		}
		term, found := f.after(len(operator), f.product)
		minus, plain := strings.Contains(operator, "-"), total.exact != nil && term.exact != nil
		// Between plain numbers a dash may be punctuation, or mark a range.
		if !found || minus && plain {
			f.text = before
			break
		}
		if minus {
			term = term.times(-1)
		}
		total = total.with('+', term)
		total.void = total.void || plain
	}
	return total, ok
}

func (f *formula) product() (quantity, bool) {
	total, ok := f.signed()
	for ok {
		operator, length, undone := f.nextFactor()
		if operator == 0 {
			break
		}
		factor, found := f.after(length, f.signed)
		if !found {
			break
		}
		undone = undone && total.exact != nil && factor.exact != nil
		total = total.with(operator, factor)
		total.void = total.void || undone
	}
	return total, ok
}

// nextFactor returns the operator that the text starts with, or 0. undone says that
// between plain numbers it is arithmetic, and not a way to write one number.
func (f *formula) nextFactor() (operator byte, length int, undone bool) {
	if at := tenToken().FindStringSubmatchIndex(f.text); at != nil {
		return '*', at[2], false
	}
	if token := timesToken().FindString(f.text); token != "" {
		return '*', len(token), true
	}
	if token := overToken().FindString(f.text); token != "" {
		return '/', len(token), false
	}
	if at := besideToken().FindStringSubmatchIndex(f.text); at != nil {
		return '*', max(at[2], at[4]), true
	}
	return 0, 0, false
}

func (f *formula) signed() (quantity, bool) {
	if strings.HasPrefix(f.text, "-") {
		q, ok := f.after(1, f.power)
		return q.times(-1), ok
	}
	return f.power()
}

func (f *formula) power() (quantity, bool) {
	q, ok := f.atom()
	if ok && strings.HasPrefix(f.text, "^") {
		f.depth++
		exponent, found := f.after(1, f.signed)
		f.depth--
		q = q.raise(exponent)
		q.void = q.void || !found
	}
	if scale := scaleToken().FindStringSubmatch(f.text); ok && scale != nil {
		f.take(scale[0])
		q = q.times(scales[strings.ToLower(scale[1])])
	}
	return q, ok
}

func (f *formula) atom() (q quantity, ok bool) {
	const deepest = 12
	before := f.text
	f.depth++
	switch {
	case f.depth > deepest:
	case f.take(`\frac`):
		q, ok = f.fraction()
	case f.take(`\sqrt`):
		q, ok = f.root()
	case f.take(`\pi`):
		q, ok = roughly(math.Pi), true
	case f.take("("):
		q, ok = f.group(")")
	case f.take("{"):
		q, ok = f.group("}")
	default:
		q, ok = f.number()
	}
	f.depth--
	if !ok {
		f.text = before
	}
	return q, ok
}

func (f *formula) group(closing string) (quantity, bool) {
	f.text = strings.TrimLeft(f.text, " ")
	f.take("+")
	q, ok := f.sum()
	f.text = strings.TrimLeft(f.text, " ")
	return q, ok && f.take(closing)
}

// fraction takes \frac{x}{2} as one thing without a value, so that its 2 is never read alone.
func (f *formula) fraction() (quantity, bool) {
	above := f.argument(1)
	return above.with('/', f.argument(1)), true
}

func (f *formula) root() (quantity, bool) {
	degree := 2
	if written := degreeToken().FindStringSubmatch(f.text); written != nil {
		f.take(written[0])
		degree, _ = strconv.Atoi(written[1]) // It has two digits at most.
	}
	under := f.argument(len(decimalToken().FindString(strings.TrimLeft(f.text, " "))))
	if degree == 3 && !under.void {
		return roughly(math.Cbrt(under.float())), true
	}
	return under.raise(roughly(1 / float64(degree))), true
}

// argument reads that of a command. Without braces, a number has the given length.
func (f *formula) argument(digits int) quantity {
	f.text = strings.TrimLeft(f.text, " ")
	if digits > 0 && f.text != "" && f.text[0] >= '0' && f.text[0] <= '9' {
		q := rational(f.text[:digits])
		f.text = f.text[digits:]
		return q
	}
	q, ok := f.atom()
	if !ok && f.take("{") {
		f.take(untilClosed(f.text))
		f.take("}")
	}
	q.void = q.void || !ok
	return q
}

func (f *formula) number() (quantity, bool) {
	if part := mixedToken().FindStringSubmatch(f.text); part != nil {
		f.take(part[0])
		return rational(part[1]).with('+', rational(part[2]+part[4]+part[5]).with('/', rational(part[3]+part[6]+part[7]))), true
	}
	written := decimalToken().FindString(f.text)
	f.take(written)
	return rational(written), written != ""
}

var digitGroups = strings.NewReplacer(",", "", " ", "")

func rational(written string) quantity {
	if len(written) > mostBits/4 {
		return quantity{void: true}
	}
	value, ok := new(big.Rat).SetString(digitGroups.Replace(written))
	if !ok {
		return quantity{void: true}
	}
	return exactly(value)
}
