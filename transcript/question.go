package transcript

// QuestionKind says what answers a question.
type QuestionKind string

// The kinds of question.
const (
	// Approval takes a yes or a no, for the command that is its text.
	Approval QuestionKind = "approval"
	// Clarification takes any text.
	Clarification QuestionKind = "clarify"
)

// Question is what a tool call asks of a person who answers later.
type Question struct {
	// ID belongs to one question of one call, and is the same each time that call is tried.
	ID   string       `json:"id"`
	Kind QuestionKind `json:"kind"`
	Text string       `json:"text"`
	// Reason says why a command needs approval.
	Reason string `json:"reason,omitempty"`
	// Choices are suggested answers.
	Choices []string `json:"choices,omitempty"`
}

// Answer is a person's reply to a [Question].
type Answer struct {
	// Question is its id.
	Question string `json:"question"`
	Approved bool   `json:"approved,omitempty"`
	// Text is the reply to a clarification, or the reason for a denial.
	Text string `json:"text,omitempty"`
	// By names the person.
	By string `json:"by"`
}
