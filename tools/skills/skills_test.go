package skills

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
	"pgregory.net/rapid"

	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/tools/toolstest"
)

func start(t *testing.T, url string) (*toolstest.Agent, *Store) {
	client := redis.NewClient(testenv.Must(redis.ParseURL(url))(t))
	t.Cleanup(func() { _ = client.Close() })
	store := NewStore(client)
	return toolstest.Start(t, Toolset(store)), store
}

func document(name, front, body string) string {
	return "---\nname: " + name + "\ndescription: About " + name + "\n" + front + "---\n" + body
}

func skillOf(name, front, body string) Skill {
	return Skill{Files: map[string]File{MainFile: {Content: []byte(document(name, front, body))}}}
}

type fields map[string]string

func TestAnAgentWritesASkillAndRunsItsScript(t *testing.T) {
	agent, store := start(t, testenv.AnyRedis(t))
	manage := func(arguments any, said string) {
		t.Helper()
		if got := agent.Call("skill_manage", arguments).Text; !strings.Contains(got, said) {
			t.Errorf("%v gave %s, want %q", arguments, got, said)
		}
	}
	const script = "scripts/it's $here.sh"
	content := document("greet", "required_environment_variables: [PATH, {name: NO_SUCH}]\n", "In ${HERMES_SKILL_DIR}, for ${HERMES_SESSION_ID}")
	manage(fields{"action": "create", "name": "Greet", "category": "fun", "content": content}, "fun/greet/SKILL.md")
	manage(fields{"action": "write_file", "name": "greet", "file_path": script, "file_content": "#!/bin/sh\r\necho hello\r\n"}, "Saved")
	manage(fields{"action": "write_file", "name": "greet", "file_path": "assets/old", "file_content": ""}, "Saved")

	run := func(want string) (dir string) {
		t.Helper()
		v := toolstest.Call[struct {
			Content string   `json:"content"`
			Dir     string   `json:"skill_dir"`
			Unset   []string `json:"missing_required_environment_variables"`
		}](agent, "skill_view", `{"name":"fun/GREET"}`)
		out, err := exec.Command(filepath.Join(v.Dir, script)).Output()
		if string(out) != want || !strings.HasSuffix(v.Content, v.Dir+", for run_test") || !slices.Equal(v.Unset, []string{"NO_SUCH"}) {
			t.Errorf("got %+v, and the script said %q, %v", v, out, err)
		}
		return v.Dir
	}
	dir := run("hello\n")
	manage(fmt.Sprintf(`{"name":"greet","operations":[{"action":"patch","file_path":%q,"old_string":"hello","new_string":"hi"},{"action":"remove_file","file_path":"assets/old"}]}`, script), `"operations_applied":2`)
	if out, err := exec.Command(filepath.Join(dir, script)).Output(); string(out) != "hi\n" {
		t.Errorf("before the next skill_view, the script said %q, %v", out, err)
	}
	if _, err := os.Stat(filepath.Join(run("hi\n"), "assets/old")); err == nil {
		t.Error("a removed file is still in the sandbox")
	}

	before := digest(testenv.Must(store.Get(t.Context(), "default", "greet"))(t))
	for said, arguments := range map[string]any{
		"exists":             fields{"action": "create", "name": "greet", "content": content},
		"make them the same": fields{"action": "edit", "name": "greet", "content": document("other", "", "")},
		"must start with":    fields{"action": "patch", "name": "greet", "old_string": "---", "new_string": "", "replace_all": "true"},
		"2 times":            fields{"action": "patch", "name": "greet", "old_string": "greet", "new_string": ""},
		"under references/":  fields{"action": "write_file", "name": "greet", "file_path": "scripts/../../x", "file_content": "x"},
		"file and a folder":  fields{"action": "write_file", "name": "greet", "file_path": script + "/x", "file_content": "x"},
		"secret":             fields{"action": "write_file", "name": "greet", "file_path": "assets/k", "file_content": "ghp_" + strings.Repeat("a1B2", 9)},
		"did you mean greet": fields{"action": "delete", "name": "gret"},
		"operation 2":        `{"operations":[{"action":"delete","name":"greet"},{"action":"delete","name":"greet"}]}`,
	} {
		manage(arguments, said)
	}
	if digest(testenv.Must(store.Get(t.Context(), "default", "greet"))(t)) != before {
		t.Error("a refused call changed the skill")
	}
	agent.Context.Run.Profile = "other"
	manage(fields{"action": "delete", "name": "greet"}, "no such skill")
	agent.Context.Run.Profile = "default"
	manage(fields{"action": "delete", "name": "greet"}, `"Deleted greet."`)
	if left := testenv.Must(os.ReadDir(dir))(t); len(left) > 0 {
		t.Errorf("a deleted skill left %v", left)
	}
}

func TestADescriptionKeepsItsHashes(t *testing.T) {
	for written, want := range map[string]string{
		"Post to the #ops channel":           "Post to the #ops channel",
		"#1 of\n  the #ops tools\n  # aside": "#1 of the #ops tools",
		`"Post to #ops" # aside`:             "Post to #ops",
		">\n  Post to #ops":                  "Post to #ops",
	} {
		if info, _, err := parse("---\ndescription: " + written + "\nname: a # aside\n---\n"); info.Description != want || info.Name != "a" {
			t.Errorf("%q gave %+v, %v", written, info, err)
		}
	}
}

func TestChangesMadeAtOnceAllCountAndClearLeavesNothing(t *testing.T) {
	for _, url := range []string{testenv.AnyRedis(t), "redis://" + miniredis.RunT(t).Addr()} {
		agent, store := start(t, url)
		agent.Call("skill_manage", fields{"action": "create", "name": "busy", "content": document("busy", "", "")})
		var writers sync.WaitGroup
		for i := range 12 {
			writers.Go(func() {
				agent.Call("skill_manage", fields{"action": "write_file", "name": "busy", "file_path": fmt.Sprint("assets/", i), "file_content": "x"})
			})
		}
		writers.Wait()
		if paths := testenv.Must(store.Get(t.Context(), "default", "busy"))(t).Paths(); len(paths) != 12 {
			t.Errorf("%s kept %v", url, paths)
		}
		if err := store.Clear(t.Context(), "default"); err != nil || store.redis.DBSize(t.Context()).Val() > 0 {
			t.Errorf("%s is not empty: %v", url, err)
		}
	}
}

func TestThePromptListsWhatSuitsTheRunAndHoldsWhatItNames(t *testing.T) {
	agent, store := start(t, testenv.AnyRedis(t))
	err := store.Put(t.Context(), "default", skillOf("plain", "", "unread"), skillOf("named", "", "Do this."),
		skillOf("windows", "platforms: [Windows]\n", ""),
		skillOf("needs-web", "metadata: {hermes: {requires_toolsets: [web]}}\n", ""),
		skillOf("stands-in", "metadata: {hermes: {fallback_for_toolsets: skills}}\n", ""))
	if err != nil {
		t.Fatal(err)
	}
	agent.Context.Run.Skills, agent.Context.Sandbox = []string{"Named", "gone", "named"}, nil
	prompt := testenv.Must(store.prompt(t.Context(), &agent.Context))(t)
	for part, want := range map[string]int{"\n- ": 1, "- plain: About plain": 1, "Do this.": 1, `"gone"`: 1, "unread": 0} {
		if strings.Count(prompt, part) != want {
			t.Errorf("want %q %d times in:\n%s", part, want, prompt)
		}
	}
	if got := toolstest.Call[listing](agent, "skills_list", `{}`); got.Count != 2 {
		t.Errorf("got %+v", got)
	}
}

func TestFoldersReadAsPeopleSaveThem(t *testing.T) {
	root := t.TempDir()
	for name, content := range map[string]string{
		"ops/db/Skill.md":    "\uFEFF\r\n---\r\nName: DB\r\ndescription: Use when: it is slow\r\n--- \r\nBody\r\n",
		"ops/db/.env":        "hidden",
		"ops/db/notes.md":    "kept",
		".hub/copy/SKILL.md": document("hidden", "", ""),
		"xlink/SKILL.md":     document("xlink", "", ""),
		"ylarge/SKILL.md":    document("ylarge", "", ""),
		"ylarge/data":        strings.Repeat("x", maxFileBytes+1),
		"zbad/SKILL.md":      document("zbad", "tags: a: b\n", ""),
	} {
		_ = os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o755)
		_ = os.WriteFile(filepath.Join(root, name), []byte(content), 0o600)
	}
	_ = os.Symlink("../ops/db/.env", filepath.Join(root, "xlink/out"))
	folders := testenv.Must(Find(root))(t)
	if len(folders) != 4 {
		t.Fatalf("found %v", folders)
	}
	skill := testenv.Must(folders[0].Read())(t)
	if info := testenv.Must(skill.Info())(t); info.Name != "db" || info.Category != "ops" || info.Description != "Use when: it is slow" || !slices.Equal(skill.Paths(), []string{"notes.md"}) {
		t.Errorf("got %+v with %v", info, skill.Paths())
	}
	for i, said := range []string{"put a copy", "data is over 1 MB", "line 4"} {
		if _, err := folders[i+1].Read(); !errors.Is(err, ErrInvalid) || !strings.Contains(err.Error(), said) {
			t.Errorf("got %v, want %q", err, said)
		}
	}
}

func TestALinkOutOfASkillIsNamedWithItsFix(t *testing.T) {
	outside := t.TempDir()
	testenv.NoError(t, os.WriteFile(filepath.Join(outside, "shared.md"), []byte(document("linked", "", "")), 0o600))
	for name, target := range map[string]string{"notes.md": "../shared.md", "references": "..", "gone": "../nothing", MainFile: filepath.Join(outside, "shared.md")} {
		folder := Folder{Path: testenv.Must(os.MkdirTemp(outside, ""))(t)}
		testenv.NoError(t, os.Symlink(target, filepath.Join(folder.Path, name)))
		if name != MainFile {
			testenv.NoError(t, os.WriteFile(filepath.Join(folder.Path, MainFile), []byte(document("linked", "", "")), 0o600))
			testenv.NoError(t, os.Symlink(MainFile, filepath.Join(folder.Path, "inside.md")))
		}
		explains := func(text string) bool {
			return strings.Contains(text, name+" is a symbolic link to "+target) && strings.Contains(text, "put a copy")
		}
		if _, err := folder.Read(); !errors.Is(err, ErrInvalid) || !explains(err.Error()) {
			t.Errorf("reading %s gave %v", name, err)
		}
		skill, changes, err := folder.Salvage()
		if name == MainFile {
			if !errors.Is(err, ErrInvalid) || !explains(err.Error()) {
				t.Errorf("salvaging %s gave %v", name, err)
			}
		} else if err != nil || len(changes) != 1 || !explains(changes[0]) || !slices.Equal(skill.Paths(), []string{"inside.md"}) {
			t.Errorf("salvaging %s gave %v, %q, %v", name, skill.Paths(), changes, err)
		}
	}
}

func TestAnyFrontMatterIsReadOrRefused(t *testing.T) {
	line := rapid.SampledFrom([]string{"---", "", "name: a", "name: ../a", "description: b: c", "description: |", "  d", "tags: &x [*x]", "platforms: {}", "- e", "\t"})
	testenv.Property(t, func(t *rapid.T) {
		text := "---\n" + strings.Join(rapid.SliceOf(line).Draw(t, "lines"), "\n")
		info, err := Skill{Files: map[string]File{MainFile: {Content: []byte(text)}}}.Info()
		if !errors.Is(err, ErrInvalid) && (info.Name != "a" || info.Description == "") {
			t.Fatalf("%q gave %+v, %v", text, info, err)
		}
	})
}

func TestAChangeToASkillLosesNothingByAccident(t *testing.T) {
	agent, store := start(t, testenv.AnyRedis(t))
	skill := skillOf("greet", "", "Say hello.\n")
	skill.Files["assets/logo"] = File{Content: []byte("\x00\x01")}
	skill.Files["scripts/run.sh"] = File{Content: []byte(strings.Repeat("echo hello\n", 9))}
	if err := store.Put(t.Context(), "default", skill); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ action, file, content, said string }{
		{"edit", "", "", "is empty"},
		{"write_file", "scripts/run.sh", "", "is empty"},
		{"write_file", "scripts/run.sh", "1|echo hello\n", "read_file adds"},
		{"write_file", "scripts/run.sh", "echo hi\n# ... rest of the script\n", "left out"},
		{"write_file", "assets/logo", "text", "binary"},
		{"write_file", "scripts/run.sh", "echo hi\n", "had 99 bytes, and now has 8"},
	} {
		arguments := fields{"action": c.action, "name": "greet", "content": "", "category": "", "new_string": "", "file_path": c.file, "file_content": c.content}
		if got := agent.Call("skill_manage", arguments).Text; !strings.Contains(got, c.said) {
			t.Errorf("%+v gave %s", c, got)
		}
	}
}
