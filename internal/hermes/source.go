package hermes

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/store/profile"
	"github.com/drover-fleet/drover/internal/text/redact"
	"github.com/drover-fleet/drover/internal/text/textfile"
	"github.com/drover-fleet/drover/kanban"
)

const maxTextFile = 64 << 20

// Source is a Hermes home whose settings, jobs and boards could all be read.
type Source struct {
	// homes has the main one first, and then its profiles.
	homes  []*home
	boards []board
}

// home is the folder of one Hermes profile.
type home struct {
	*configFiles
	dir, profile string
	models       *models
	reasoning    reasoning
	skills       skillSettings
	jobs         []json.RawMessage
}

// Read reads a Hermes home. Its errors name the file that the user has to fix.
func Read(dir string) (*Source, error) {
	if _, err := os.ReadDir(dir); err != nil {
		return nil, fmt.Errorf("%w: name Hermes's home, usually ~/.hermes", err)
	}
	if !slices.ContainsFunc([]string{"config.yaml", ".env", "SOUL.md", "cron", "kanban.db", "kanban", "memories", "skills", "profiles"}, func(name string) bool {
		return exists(filepath.Join(dir, name))
	}) {
		return nil, fmt.Errorf("%s has none of Hermes's files: name its home, usually ~/.hermes", dir)
	}
	s := &Source{}
	err := errors.Join(s.addHome(dir, profile.Default), s.addBoard(filepath.Join(dir, "kanban.db"), kanban.DefaultBoard))
	for _, name := range folders(filepath.Join(dir, "profiles")) {
		err = errors.Join(err, s.addHome(filepath.Join(dir, "profiles", name), profile.Canonical(name)))
	}
	boards := filepath.Join(dir, "kanban", "boards")
	for _, name := range folders(boards) {
		err = errors.Join(err, s.addBoard(filepath.Join(boards, name, "kanban.db"), strings.ToLower(name)))
	}
	return s, err
}

func (s *Source) main() *home { return s.homes[0] }

func (s *Source) addHome(dir, name string) error {
	files, err := readConfigFiles(dir)
	if err != nil {
		return err
	}
	h := &home{configFiles: files, dir: dir, profile: name}
	h.models, h.reasoning = h.readModels(), h.readReasoning()
	h.skills, err = h.readSkillSettings()
	if err != nil {
		// To go on would switch on the skills that are disabled.
		return fmt.Errorf("%s: the section skills cannot be read (%w): fix it", filepath.Join(dir, "config.yaml"), err)
	}
	s.homes = append(s.homes, h)
	path := filepath.Join(dir, "cron", "jobs.json")
	text, err := readText(path)
	if err != nil || strings.TrimSpace(text) == "" {
		return err
	}
	var file struct {
		Jobs *[]json.RawMessage `json:"jobs"`
	}
	file.Jobs = &h.jobs
	into := any(&file)
	if strings.HasPrefix(strings.TrimSpace(text), "[") {
		into = &h.jobs
	}
	err = json.Unmarshal([]byte(text), into)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("%s:%d: not valid JSON (%w): fix it", path, 1+strings.Count(text[:syntax.Offset], "\n"), err)
	} else if err != nil || h.jobs == nil {
		return fmt.Errorf(`%s: it is not of the form {"jobs": [...]}: fix it`, path)
	}
	return nil
}

// redactor knows the shapes of keys, and the secrets in the homes' .env files.
func (s *Source) redactor() *redact.Redactor {
	var secrets []string
	for _, h := range s.homes {
		for name, text := range h.files.Variables {
			if len(text) >= 8 && slices.ContainsFunc([]string{"KEY", "TOKEN", "SECRET", "PASSWORD"}, func(word string) bool { return strings.HasSuffix(name, word) }) {
				secrets = append(secrets, text)
			}
		}
	}
	return redact.New(secrets, true)
}

// label names an item in the report, with its profile unless that is the main home.
func (h *home) label(name string) string {
	if h.profile == profile.Default {
		return name
	}
	return h.profile + ": " + name
}

// listUnread reports the files that drover does not import.
func (im *importer) listUnread(h *home) {
	for _, unread := range [][2]string{
		{"auth.json", "drover signs in to providers with keys only"},
		{"state.db", "past sessions stay in Hermes"},
		{"sessions", "past sessions stay in Hermes"},
		{"cron/output", "past results stay in Hermes, so context_from starts empty"},
		{"plugins", "drover has no plugins"},
		{"hooks", "drover has no hooks"},
	} {
		path := filepath.Join(h.dir, unread[0])
		if entries, err := os.ReadDir(path); len(entries) > 0 || err != nil && exists(path) {
			im.report("file", h.label(unread[0]), LeftOut, unread[1])
		}
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

func folders(dir string) (names []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := os.Stat(filepath.Join(dir, entry.Name())); err == nil && info.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
			names = append(names, entry.Name())
		}
	}
	return names
}

// readText takes a missing file for an empty one.
func readText(path string) (string, error) {
	content, err := readFile(path, maxTextFile)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return textfile.Clean(content), err
}

func readFile(path string, most int64) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && (!info.Mode().IsRegular() || info.Size() > most) {
		return nil, fmt.Errorf("%s is not a plain file of up to %d KB", path, most>>10)
	}
	return os.ReadFile(path)
}

// readInside is for a path that a job or a card names, which may not lead out of dir.
func readInside(dir, path string, most int64) ([]byte, error) {
	if !filepath.IsLocal(path) {
		return nil, fmt.Errorf("%.200s is outside %s", path, dir)
	}
	return readFile(filepath.Join(dir, path), most)
}

// below returns what follows the last such folder in a path, which was absolute
// on the machine where Hermes ran.
func below(path, folder string) string {
	if at := strings.LastIndex(path, "/"+folder+"/"); at >= 0 && (path[0] == '/' || path[0] == '~') {
		return path[at+len(folder)+2:]
	}
	return path
}
