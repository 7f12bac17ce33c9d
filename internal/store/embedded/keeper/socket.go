package keeper

import (
	"bufio"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	socketName = "redis.sock"
	// macOS allows 103 bytes, and Linux 107.
	longestSocketPath = 100
)

// A socket is the path at which a store's Redis listens.
type socket string

// socket returns the same path in every process. The store folder comes first,
// since a service may have a /tmp of its own, and old files there get deleted.
func (d *Folder) socket() (socket, error) {
	info, err := d.Stat(".")
	if err != nil {
		return "", FolderError(d.Name(), err)
	}
	if path := filepath.Join(d.Name(), "run", socketName); len(path) <= longestSocketPath && takesSockets(d.Name()) {
		return socket(path), nil
	}
	id := info.Sys().(*syscall.Stat_t)
	for _, temp := range []string{"/tmp", os.TempDir()} {
		s := socket(filepath.Join(temp, fmt.Sprintf("drover-%d-%x-%x", os.Geteuid(), id.Dev, id.Ino), socketName))
		const writable = 2
		if err := s.checkPrivate(); len(s) <= longestSocketPath && (err == nil || errors.Is(err, fs.ErrNotExist)) && syscall.Access(temp, writable) == nil {
			return s, nil
		}
	}
	return "", fmt.Errorf("neither %s nor /tmp can hold the embedded store's socket: set TMPDIR to a writable folder with a short path", d.Name())
}

// takesSockets is false on the folders that a virtual machine shares with its host.
func takesSockets(dir string) bool {
	probe, err := net.Listen("unix", filepath.Join(dir, rand.Text()[:len(socketName)]))
	if err == nil {
		_ = probe.Close()
	}
	return err == nil
}

func (s socket) dir() string { return filepath.Dir(string(s)) }

func (s socket) checkPrivate() error {
	info, err := os.Lstat(s.dir())
	if err == nil && (!info.IsDir() || info.Mode().Perm()&0o077 != 0 || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid()) {
		return fmt.Errorf("%s is not a folder private to this user, so the embedded store cannot listen there: remove it", s.dir())
	}
	return err
}

func (s socket) prepare() error {
	if err := os.Mkdir(s.dir(), 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return FolderError(s.dir(), err)
	}
	return s.checkPrivate()
}

func (s socket) remove() {
	_ = os.Remove(string(s))
	_ = os.Remove(s.dir())
}

// ask sends one command and returns its reply. It does not use go-redis, which
// would retry, back off and log while the server is coming or going.
func (s socket) ask(command string) (string, error) {
	if err := s.checkPrivate(); err != nil {
		return "", err
	}
	conn, err := net.DialTimeout("unix", string(s), time.Second)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(2 * time.Second))
	if _, err := io.WriteString(conn, command+"\r\n"); err != nil {
		return "", err
	}
	replies := bufio.NewReader(conn)
	line, err := replies.ReadString('\n')
	line = strings.TrimSpace(line)
	if size, notBulk := strconv.ParseUint(strings.TrimPrefix(line, "$"), 10, 20); notBulk == nil {
		bulk := make([]byte, size)
		_, err = io.ReadFull(replies, bulk)
		return string(bulk), err
	}
	return line, err
}

// ready is false while Redis loads its data, too.
func (s socket) ready() bool {
	reply, _ := s.ask("PING")
	return reply != "" && !strings.HasPrefix(reply, "-LOADING")
}
