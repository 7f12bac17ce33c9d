// Package backends gives a run a sandbox: shells that keep their state, files
// and background processes.
//
// A [Backend] only opens a [Sandbox] and starts a plain sh in it. Everything
// else is built here on that byte stream, so it is the same on every backend,
// but for the shorter way that the local one takes: see the last section.
// A sandbox needs a POSIX sh, the utilities of busybox, and bash or setsid.
// Commands run in bash where there is one. A pseudo-terminal needs script(1).
//
// # Guarantees
//
//   - A command has its own process group, no terminal and no input but what
//     it was given. Whatever it does to its shell costs only that command.
//   - A shell starts with variables that keep editors, pagers and password
//     prompts from opening, whatever the sandbox's own environment has. A
//     command may change them, but an editor such as vim is not passed on.
//   - A command's directory and exported variables, and in bash its
//     functions and other variables, pass to the next command of the same
//     [Shell], also after a takeover. Those of a command that timed out or was
//     cancelled do not, nor do bash's own, or those whose names start
//     with _d_. A result says so if they could not be saved.
//   - No command is started twice, and what it leaves running never writes
//     into another's result.
//   - After [Attach], the previous [Session] can neither start nor end anything.
//   - A signal goes only to a group that was ours a moment before. A process
//     id that was kept for longer counts only with its start time.
//
// # Protocol
//
// An open shell is three small processes in a session of their own. The keeper is
// the long-lived bash that serves the shell's calls:
//
//	supervisor (sh)      reports the keeper's death and cleans up after it
//	└─ keeper (bash)     reads requests, and forks once for each
//	   ├─ relay (cat)    copies the output FIFO to the stream
//	   └─ call           loads the state, runs the script, saves the state
//
// A request is one line of variable assignments, followed by the call's input.
// Back comes the output, mixed with records of the form
//
//	RS nonce kind SP payload NUL
//
// The keeper writes the "exit" record into the FIFO, so that it follows the
// output. The relay is "cat o e o e …", where o is the FIFO and the file e
// holds a "clear" record. One cat thus serves many calls, and says after each
// that the FIFO's last writer is gone. If it does not, the command has left a
// process behind. The shell is then retired, that process's output is drained
// inside the sandbox, and the next call opens a new shell.
//
// State is written to two files in turn, and a third names the complete one,
// so a call that is killed while saving leaves the previous state. A script that
// only starts programs cannot change the state, and saves none. Since the
// state is in files, a shell is disposable: a timeout or a cancellation ends
// its whole tree from a second sh. A shell whose worker dies reads the end of
// its input, and exits.
//
// A call's processes are its group, its descendants and, where there is a /proc, whatever has its
// DRV_CALL variable. A process that escapes all three lives until the sandbox is closed.
//
// Without bash there is no job control, so each call is a new sh under setsid.
//
// # On the worker's own host
//
// On Linux, with bash, a shell of the local backend is direct: it has no process between its calls. The worker
// starts one bash for each call, in a session of its own, sends it the request through a pipe, and reads its
// output and exit status itself. A command that could ask for its shell's parent runs in a second
// bash below that one, so that $PPID is never the worker. The first also holds its own output open, and so a
// command goes on after its worker has died, until it has filled that pipe or the next worker ends it.
//
// A direct shell keeps the same files as a keeper does, and the same scripts end its calls. So either kind
// takes over a sandbox that the other has left. The worker itself reads, writes and describes regular
// files in the sandbox's own folders, unless a symbolic link or another file system is on the way.
package backends
