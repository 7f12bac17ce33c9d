package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"unicode/utf8"
)

// Set checks a value and stores it in the home; an empty one removes the key.
//
// A secret goes to .env, and so does a value that .env already sets, which would otherwise hide the
// new one. All else goes to config.yaml, with its comments and order kept. Other keys' values are not
// checked, so that Set can fix a broken file. Any number of processes may call it at once.
func Set(home, key, value string) error {
	root := rootOf[Settings]()
	p, err := root.setting(key)
	if err != nil {
		return err
	}
	a := assignment{place: p, text: strings.TrimSpace(value)}
	if err := checkNew(root, home, a); err != nil {
		return err
	}
	unlock, err := lockHome(home)
	if err != nil {
		return fmt.Errorf("cannot write to drover's home: %w", err)
	}
	defer unlock()
	return store(root, home, a)
}

func checkNew(root place, home string, a assignment) error {
	if !utf8.ValidString(a.text) || strings.Contains(a.text, "\x00") || len(a.text) > 64<<10 {
		return a.refuse(errors.New("at most 64 KB of UTF-8 text"))
	}
	// A variable's value is known only where the settings are loaded.
	if a.text == "" || reference().MatchString(a.text) {
		return nil
	}
	if _, err := a.value(); err != nil {
		return err
	}
	if src := (&sources{root: root}); a.key == "model.provider" && src.read(home, Options{}) == nil {
		return src.checkProvider(a)
	}
	return nil
}

func store(root place, home string, a assignment) error {
	envPath, yamlPath := filepath.Join(home, dotenvName), filepath.Join(home, configName)
	oldEnv, envErr := readText(envPath)
	oldYAML, yamlErr := readText(yamlPath)
	if err := cmp.Or(envErr, yamlErr); err != nil {
		return err
	}
	newEnv, inDotenv, err := editDotenv(envPath, oldEnv, a.variables(), "")
	if err != nil {
		return err
	}
	forYAML := a.text
	if a.text != "" && !reference().MatchString(a.text) && (inDotenv || a.secrets() != nil || a.isSecret()) {
		newEnv, _, err = editDotenv(envPath, oldEnv, a.variables(), a.text)
		if err != nil {
			return err
		}
		forYAML = ""
	}
	newYAML, err := editYAML(yamlPath, oldYAML, root, a.place, forYAML)
	if err != nil {
		return err
	}
	writeEnv := func() error { return replaceFile(envPath, oldEnv, newEnv, 0o600) }
	writeYAML := func() error { return replaceFile(yamlPath, oldYAML, newYAML, 0o777) }
	// The file that gains the value goes first, so that a crash loses neither.
	first, second := writeYAML, writeEnv
	if forYAML == "" {
		first, second = writeEnv, writeYAML
	}
	if err := first(); err != nil {
		return err
	}
	return second()
}

// lockHome locks the folder itself, since the files in it are replaced.
func lockHome(home string) (unlock func(), err error) {
	if err := os.MkdirAll(home, 0o700); err != nil {
		return nil, err
	}
	dir, err := os.Open(home)
	if err != nil {
		return nil, err
	}
	for err = syscall.EINTR; errors.Is(err, syscall.EINTR); {
		err = syscall.Flock(int(dir.Fd()), syscall.LOCK_EX)
	}
	if err != nil {
		return nil, errors.Join(err, dir.Close())
	}
	return func() { _ = dir.Close() }, nil
}

// replaceFile changes a file's text atomically. It writes through a symbolic link, and keeps the
// file's permissions as far as allowed permits them.
func replaceFile(path, old, text string, allowed fs.FileMode) error {
	if text == old {
		return nil
	}
	mode := fs.FileMode(0o600)
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if info, err := os.Stat(path); err == nil {
		mode = info.Mode().Perm() & allowed
	}
	temp, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*.tmp")
	if err == nil {
		defer os.Remove(temp.Name())
		err = finishFile(temp, text, mode)
	}
	if err == nil {
		err = os.Rename(temp.Name(), path)
	}
	if err != nil {
		return fmt.Errorf("%s: cannot write it: %w", path, cmp.Or(errors.Unwrap(err), err))
	}
	return nil
}

// finishFile writes text to disk, and closes the file.
func finishFile(file *os.File, text string, mode fs.FileMode) error {
	defer file.Close()
	if _, err := file.WriteString(text); err != nil {
		return err
	}
	if err := file.Chmod(mode); err != nil {
		return err
	}
	return file.Sync()
}

// Check returns the error for a value that the setting does not accept. It reads no files.
func Check(key, text string) error {
	p, err := rootOf[Settings]().setting(key)
	if err == nil {
		_, err = assignment{place: p, text: text}.value()
	}
	return err
}

// SetVariable stores a variable in the home's .env, to be read back exactly.
func SetVariable(home, name, text string) error {
	unlock, err := lockHome(home)
	if err != nil {
		return fmt.Errorf("cannot write to drover's home: %w", err)
	}
	defer unlock()
	path := filepath.Join(home, dotenvName)
	old, err := readText(path)
	if err != nil {
		return err
	}
	edited, _, err := editDotenv(path, old, []string{name}, text)
	if err != nil {
		return err
	}
	return replaceFile(path, old, edited, 0o600)
}
