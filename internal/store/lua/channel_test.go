package lua_test

import (
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/drover-fleet/drover/internal/testenv"
)

func TestNoScriptPublishesPastItsOwnDatabaseOrHasLongBrackets(t *testing.T) {
	project, scripts := os.DirFS("../../.."), 0
	testenv.NoError(t, fs.WalkDir(project, ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".lua") {
			return err
		}
		scripts++
		text := string(testenv.Must(fs.ReadFile(project, path))(t))
		if strings.Contains(text, "'PUBLISH'") {
			t.Errorf("%s sends PUBLISH: call publish(name, message) instead", path)
		}
		if strings.Contains(text, "[[") || strings.Contains(text, "[=") {
			t.Errorf("%s has long brackets, and scripts are trimmed line by line: use quotes, or a comment on each line", path)
		}
		return nil
	}))
	if scripts == 0 {
		t.Error("found no script")
	}
}
