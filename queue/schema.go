package queue

import (
	"encoding/json"

	"github.com/drover-fleet/drover/internal/api/outputschema"
	"github.com/drover-fleet/drover/internal/text/textfile"
)

// Schema is the text of a JSON Schema. JSON holds it as the object that it is, and may also give it as a text.
type Schema string

// Check says what is wrong with the schema.
func (s Schema) Check() error {
	_, err := outputschema.Parse(string(s))
	return err
}

// MarshalJSON writes a schema that is not JSON as a text, so that whoever checks it can say what is wrong.
func (s Schema) MarshalJSON() ([]byte, error) {
	if json.Valid([]byte(s)) {
		return []byte(s), nil
	}
	return json.Marshal(string(s))
}

// UnmarshalJSON reads an object, or a file's content.
func (s *Schema) UnmarshalJSON(data []byte) error {
	var content string
	if json.Unmarshal(data, &content) == nil {
		data = []byte(content)
	}
	*s = Schema(textfile.Clean(data))
	return nil
}
