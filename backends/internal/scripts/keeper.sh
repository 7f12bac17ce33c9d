# The keeper's side of a call. Its directory is the shell's folder, its input
# is also on descriptor 3, and during a call the output FIFO is on 5.

# These are single lines for the same reasons as _d_run, in call.sh.
if [ -n "${BASH_VERSION-}" ]; then
	_d_fork="set -m; ($_d_run)"
else
	_d_child='. ./library; _d_take "$@"; eval "$_d_run"'
	_d_fork='_d_pass; setsid "$4" -c "$_d_child" "$0" "$@"'
fi
_d_serve="_d_open \"\$@\"; while _d_next; do { $_d_fork; } 2>death; _d_report \$?; done"

# _d_init NONCE NAME WORK SH
_d_init() {
	_d_nonce=$1 _d_work=$3 _d_sh=$4 _d_home=$PWD _d_state=${PWD%/*}
	_d_files=$_d_state/$2 _d_notices=$_d_home/o
	_d_load
}

_d_open() {
	_d_init "$@"
	_d_turns=0
	exec 3<&0
	_d_record ready "$_d_dir"
}

# _d_load sets _d_slot and _d_dir. The entry ends in //, as a directory's name
# may hold line breaks.
_d_load() {
	_d_dir=
	while IFS= read -r _d_part; do
		_d_dir=$_d_dir$_d_part
		case $_d_part in *//) break ;; esac
		_d_dir=$_d_dir$_d_nl
	done <"$_d_files.current"
	case $_d_dir in a*) _d_slot=a _d_spare=b ;; *) _d_slot=b _d_spare=a ;; esac
	_d_dir=${_d_dir#?}
	_d_dir=${_d_dir%//}
}

# _d_next waits for a request and prepares its pipes. A line without the nonce
# is input that a call left unread, and one without an end is from a dead worker.
_d_next() {
	while :; do
		IFS=' ' read -r _d_from _d_request || return
		[ "$_d_from" != "$_d_nonce" ] || break
	done
	eval "$_d_request"
	[ -p o ] || exit 1
	if [ $_d_turns = 0 ] || ! _d_signal 0 "$_d_relay"; then
		set -- o e o e o e o e o e o e o e o e
		cat -u "$@" "$@" "$@" "$@" 3<&- &
		_d_relay=$! _d_turns=32
	fi
	_d_turns=$((_d_turns - 1))
	exec 5>o
	# Files are overwritten in place, as truncating one makes ext4 flush it.
	echo "$_d_call 0" 1<>"$_d_files.call" || exit 1
	[ "$_d_size" = 0 ] || { head -c "$_d_size" <&3 >i & }
	return 0
}

# _d_pass and _d_take hand a request to a new sh, outside its arguments.
_d_pass() {
	printf '%s\n' "$_d_request" 1<>request
}

_d_take() {
	_d_init "$@"
	IFS= read -r _d_request <request
	eval "$_d_request"
}

# _d_connect runs in the call's own process.
_d_connect() {
	set +m
	if [ -n "${BASH_VERSION-}" ]; then
		# bash 3.2 has no BASHPID.
		_d_group=${BASHPID:-$(exec sh -c 'echo $PPID')}
	else
		_d_group=$$
	fi
	echo "$_d_call $_d_group" 1<>"$_d_files.call"
	if [ "$_d_size" = 0 ]; then exec </dev/null; else exec <i; fi
	exec >&5 3<&- 5>&-
	[ "$_d_kind" != helper ] || exec 2>stderr
}

# _d_report STATUS ends a call. The file "death" has the shell's own words on a
# call that a signal ended, which no exit status can tell for sure.
_d_report() {
	set +m
	# A call that was ended from outside has no result.
	[ ! -e ended ] || exit
	echo "$_d_call 0" 1<>"$_d_files.call"
	_d_cause=0
	[ "$1" -le 128 ] || [ ! -s death ] || _d_cause=$(($1 - 128))
	if [ "$_d_kind" = command ]; then
		_d_load
	elif [ -s stderr ]; then
		_d_record stderr "$(head -c 2000 stderr)" >&5
	fi
	_d_record exit "$1 $_d_cause $_d_dir" >&5
	exec 5>&-
}
