// Package fleetfile reads and writes the file of 'drover apply' and 'drover export'.
//
// Its keys are the names that the API's structs have in JSON, so a new field of a profile, a
// cron job or a webhook needs no code here. What Write gives, Read takes back unchanged.
package fleetfile

import (
	"bytes"
	"fmt"
	"strconv"
	"unicode/utf8"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/scheduler/cron"
)

// MaxBytes limits a file.
const MaxBytes = 64 << 20

// The keys of the sections.
const (
	Profiles = "profiles"
	Skills   = "skills"
	Cron     = "cron"
	Webhooks = "webhooks"
)

// File is what a fleet is set up with. A section that the file lacks is nil.
type File struct {
	Profiles []client.Profile `json:"profiles"`
	Cron     []CronJob        `json:"cron"`
	Webhooks []client.Webhook `json:"webhooks"`
	Skills   []Skill          `json:"skills"`
}

// CronJob is a job without its id and its history. Its ContextFrom holds labels.
type CronJob struct {
	// Number tells jobs of the same name apart. The first needs none.
	Number int        `json:"number,omitempty" min:"1"`
	State  cron.State `json:"state,omitempty" oneof:"scheduled,paused,completed"`
	client.CronFields
}

// Label is what the file's other jobs call this one.
func (j CronJob) Label() string {
	if j.Number > 1 {
		return j.Name + "#" + strconv.Itoa(j.Number)
	}
	return j.Name
}

// Skill is one of a profile's.
type Skill struct {
	// Name repeats the one in the skill's front matter, for the reader.
	Name     string               `json:"name,omitempty"`
	Profile  string               `json:"profile,omitempty"`
	Category string               `json:"category,omitempty"`
	Files    map[string]SkillFile `json:"files"`
}

// SkillFile has a text or else bytes. One that has only a text is written as that text.
type SkillFile struct {
	Executable bool   `json:"executable,omitempty"`
	Text       string `json:"text,omitempty"`
	Base64     []byte `json:"base64,omitempty"`
}

// NewSkillFile keeps as text whatever can be.
func NewSkillFile(file client.SkillFile) SkillFile {
	if utf8.Valid(file.Content) && !bytes.Contains(file.Content, []byte{0}) {
		return SkillFile{Executable: file.Executable, Text: string(file.Content)}
	}
	return SkillFile{Executable: file.Executable, Base64: file.Content}
}

// Folder returns the skill as it is uploaded.
func (s Skill) Folder() client.SkillFolder {
	folder := client.SkillFolder{Category: s.Category, Files: map[string]client.SkillFile{}}
	for path, file := range s.Files {
		folder.Files[path] = client.SkillFile{Executable: file.Executable, Content: append([]byte(file.Text), file.Base64...)}
	}
	return folder
}

// Source says where a file has each of its entries.
type Source struct {
	name string
	// lines are by paths such as cron.3.schedule.
	lines map[string]int
}

// Entry returns the place of one of a section's entries.
func (s Source) Entry(section string, index int) Place {
	return Place{s, section + "." + strconv.Itoa(index)}
}

// Section returns the place of a section's key.
func (s Source) Section(section string) Place { return Place{s, section} }

// Place is a part of a file.
type Place struct {
	source Source
	path   string
}

// Line returns the line of one of its fields, or its own if it lacks that field.
func (p Place) Line(field string) int {
	if line, found := p.source.lines[p.path+"."+field]; found {
		return line
	}
	return p.source.lines[p.path]
}

// At returns FILE:LINE for that line.
func (p Place) At(field string) string { return fmt.Sprintf("%s:%d", p.source.name, p.Line(field)) }
