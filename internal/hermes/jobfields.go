package hermes

import (
	"cmp"
	"encoding/json"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/drover-fleet/drover/internal/config"
)

// People and their agents edit jobs.json, and write a field as they would give it to the cronjob
// tool. So each of these types takes that form too, beside the one that Hermes stores.

// names is a list, a text with commas, or a number.
type names []string

func (n *names) UnmarshalJSON(data []byte) error {
	*n = config.List(gjson.ParseBytes(data).String())
	return nil
}

// label is a text or a number.
type label string

func (l *label) UnmarshalJSON(data []byte) error {
	*l = label(gjson.ParseBytes(data).String())
	return nil
}

// flag is a boolean, a number or a word.
type flag bool

func (f *flag) UnmarshalJSON(data []byte) error {
	*f = flag(gjson.ParseBytes(data).Bool())
	return nil
}

// origin is the chat that made a job. Anything but an object, such as "cli", is none.
type origin struct{ platform, chat, thread string }

func (o *origin) UnmarshalJSON(data []byte) error {
	fields := gjson.GetManyBytes(data, "platform", "chat_id", "thread_id")
	*o = origin{fields[0].String(), fields[1].String(), fields[2].String()}
	return nil
}

// modelChoice is a model's name, or an object with that and its provider.
type modelChoice struct{ Provider, Model string }

func (m *modelChoice) UnmarshalJSON(data []byte) error {
	value := gjson.ParseBytes(data)
	*m = modelChoice{value.Get("provider").String(), cmp.Or(value.Str, value.Get("model").String())}
	return nil
}

// schedule is an object with a kind, or the text that one is made from.
type schedule struct{ text string }

func (s *schedule) UnmarshalJSON(data []byte) error {
	value := gjson.ParseBytes(data)
	kind := strings.ToLower(value.Get("kind").String())
	has := func(ofKind, field string) bool {
		return cmp.Or(kind, ofKind) == ofKind && value.Get(field).String() != ""
	}
	switch {
	case has("cron", "expr"):
		s.text = value.Get("expr").String()
	case has("interval", "minutes"):
		s.text = "every " + strconv.FormatFloat(value.Get("minutes").Float(), 'f', 0, 64) + "m"
	case has("once", "run_at"):
		s.text = value.Get("run_at").String()
	default:
		s.text = cmp.Or(value.Str, value.Get("display").Str)
	}
	return nil
}

// repeat is an object, or only its times. No times, or fewer than one, is no limit.
type repeat struct{ times, completed int }

func (r *repeat) UnmarshalJSON(data []byte) error {
	value := gjson.ParseBytes(data)
	times := value
	if value.IsObject() {
		times = value.Get("times")
	}
	r.completed = max(0, int(value.Get("completed").Int()))
	switch word := strings.ToLower(strings.TrimSpace(times.String())); word {
	case "", "forever", "infinite", "unlimited", "always", "true", "∞":
	case "once", "false":
		r.times = 1
	default:
		count, err := strconv.ParseFloat(word, 32)
		if err != nil {
			return &json.UnmarshalTypeError{Value: "value " + strconv.Quote(word), Field: "repeat"}
		}
		r.times = int(max(0, min(count, 1e9)))
	}
	return nil
}
