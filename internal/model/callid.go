package model

import (
	"crypto/sha256"
	"fmt"
	"hash/crc64"
	"strconv"

	"github.com/drover-fleet/drover/internal/text/lazy"
	"github.com/drover-fleet/drover/internal/text/randid"
)

// numberedID matches an id that ends in a counter, such as "functions.terminal:0".
var numberedID = lazy.Regexp(`^(.*[:_-])\d+$`)

// giveUniqueIDs replaces the ids that are missing or that the conversation already has.
func giveUniqueIDs(calls []ToolCall, history []Message) {
	if len(calls) == 0 {
		return
	}
	used := map[string]bool{}
	for _, m := range history {
		for _, call := range m.Calls {
			used[call.ID] = true
		}
	}
	for i := range calls {
		if id := calls[i].ID; id == "" || used[id] {
			calls[i].ID = unusedID(id, used)
		}
		used[calls[i].ID] = true
	}
}

// unusedID keeps the form of a numbered id. Kimi reads the ids of its earlier calls, and
// stops calling tools when they have another form.
func unusedID(like string, used map[string]bool) string {
	numbered := numberedID().FindStringSubmatch(like)
	if numbered == nil {
		return randid.Base32(9) // Mistral takes only nine letters and digits.
	}
	for n := len(used); ; n++ {
		if id := numbered[1] + strconv.Itoa(n); !used[id] {
			return id
		}
	}
}

// substituteID returns the id to send where a protocol does not allow the real
// one, which another provider made. It is the same in every request.
func substituteID(prefix, id string) string {
	return fmt.Sprintf("%s%x", prefix, crc64.Checksum([]byte(id), crc64.MakeTable(crc64.ECMA)))
}

var nineCharacters = lazy.Regexp(`^[a-zA-Z0-9]{9}$`)

// shortID is substituteID for the strictest rule, Mistral's.
func shortID(id string) string {
	if nineCharacters().MatchString(id) {
		return id
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(id)))[:9]
}
